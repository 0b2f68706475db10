"""The order in which kinds of edit are tried: first those that change least, and keep lookups as fast as they were."""

from enum import IntEnum, auto


class Rank(IntEnum):
    """Lower is tried first."""

    PLAIN_SORT = auto()
    LOCAL_DICT = auto()  # It needs no key, so it also holds for elements that no run has shown.
    SORT_BY_NAME = auto()
    ATTRIBUTE_DICT = auto()
    ORDERED_SET = auto()
    SORT_BY_OTHER_KEY = auto()
    SORT_OF_PARAMETER = auto()  # Other callers may pass a list, whose order they count on.
    SMALLEST_FOR_POP = auto()  # Each `pop` becomes a walk of the whole set.
    RETURNED_DICT = auto()  # Callers outside the package get a dict in place of a set.
    SORT_OF_ARGUMENT = auto()  # Code that we have not read gets a list in place of a set.
