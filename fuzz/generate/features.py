"""What programs may contain, and the mix that one program draws from that.

Each program leaves out some features and has its own leanings (swarm testing). A feature that is always on crowds
out the interactions of the others: most bugs need several of one thing and none of another.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from anyorder.fuzz.generate.choices import Chooser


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

# Most other features show only together with one of these, so they are left out less often.
_STRUCTURAL = (Feature.STATES, Feature.COPY, Feature.MAP, Feature.MULTIDIMENSIONAL, Feature.LOOP)


@dataclass(frozen=True)
class Style:
    """One program's features, and how much it leans to each kind of piece. The rest are probabilities."""

    features: frozenset[Feature]
    tasklets: float
    copies: float
    maps: float
    graphs: float
    control: float
    new_state: float
    new_container: float
    follow: float  # read what was written last
    persistence: float  # follow a copy with a copy, and a map with a map
    write_back: float  # overwrite what was read last
    irregular: float  # take a part, a shift or a reversal where the plain access would do


def draw_style(chooser: Chooser, allowed: Iterable[str]) -> Style:
    permitted = {Feature(name) for name in allowed}
    density = chooser.pick((0.25, 0.5, 0.75))
    # Every feature is drawn, permitted or not, so that recorded choices mean the same under any restriction.
    drawn = [feature for feature in Feature if chooser.chance(0.8 if feature in _STRUCTURAL else density)]
    features = frozenset(permitted.intersection(drawn))

    def leaning(feature: Feature) -> float:
        return chooser.pick((1, 3, 9)) * (feature in features)

    return Style(
        features,
        tasklets=chooser.pick((1, 3, 9)),
        copies=leaning(Feature.COPY),
        maps=leaning(Feature.MAP),
        graphs=leaning(Feature.NESTED_GRAPH) / 2,
        control=chooser.pick((0.1, 0.2, 0.35)),
        new_state=chooser.pick((0.03, 0.15, 0.4)),
        new_container=chooser.pick((0.2, 0.5, 0.75)),
        follow=chooser.pick((0.4, 0.65, 0.9)),
        persistence=chooser.pick((0.1, 0.4, 0.7)),
        write_back=chooser.pick((0.2, 0.5, 0.8)),
        irregular=chooser.pick((0.08, 0.2, 0.45)),
    )
