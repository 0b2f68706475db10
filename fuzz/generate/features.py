"""What programs may contain."""

from enum import StrEnum, auto


class Feature(StrEnum):
    """With none of these, a program is scalar tasklets on dense float64 vectors."""

    STATES = auto()  # without it, a state ends only where nothing else can order two accesses
    BRANCH = auto()
    LOOP = auto()
    IRREGULAR_LOOP = auto()  # tested at its end, left early, with work in its guard or a second step in its body
    EARLY_EXIT = auto()  # a state whose only transition has a condition
    DEAD_STATE = auto()  # behind a condition that never holds
    UNREACHABLE_STATE = auto()  # with no transition into it
    ASSIGNMENT = auto()
    DATA_CONDITION = auto()  # transitions read containers
    COPY = auto()
    RESHAPE = auto()  # a copy merges or splits dimensions
    REGROUP = auto()  # a reshape that does neither, such as 2x3 to 3x2
    CONVERTING_COPY = auto()  # between two dtypes
    MAP = auto()
    NESTED_MAP = auto()
    DYNAMIC_RANGE = auto()  # a map's range reads a container
    SEQUENTIAL_MAP = auto()
    BACKWARD_MAP = auto()  # a negative step
    LOCAL_TRANSIENT = auto()  # inside a map
    NESTED_GRAPH = auto()
    SYMBOL_MAPPING = auto()  # inner symbols are renamed or shifted
    NESTED_LAYOUT = auto()  # an inner argument is a transposed or reshaped form of its window
    VIEW = auto()
    MULTIDIMENSIONAL = auto()
    SCALAR = auto()
    SYMBOLIC_SHAPE = auto()
    STRIDES = auto()  # padded and column-major layouts
    OFFSET = auto()
    DTYPES = auto()
    FRACTIONS = auto()  # some results end in .5, which an integer container cuts off
    STORAGE = auto()
    LIFETIME = auto()
    SETZERO = auto()
    PARTIAL = auto()  # subsets smaller than their container
    STEP = auto()  # subsets and ranges that skip elements
    MULTIPLE_OUTPUTS = auto()
    ARRAY_CONNECTOR = auto()
    INDIRECT = auto()
    DYNAMIC_WRITE = auto()
    WCR = auto()
    ORDERING_EDGE = auto()
    DEAD_WRITE = auto()  # transients are left unread on purpose; without it that is only rare
    SIDE_EFFECT = auto()


ALL_FEATURES = frozenset(Feature)
