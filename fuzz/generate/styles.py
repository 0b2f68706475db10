"""The mix that one program draws from the permitted features (swarm testing).

Most bugs need several of one thing side by side, and a program that has a little of everything has no such place.
So each program leaves out many features, and most lean to one theme.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from anyorder.fuzz.generate.choices import Chooser
from anyorder.fuzz.generate.features import Feature


@dataclass(frozen=True)
class Style:
    """One program's features and leanings. The first six are weights of pieces, and the rest probabilities."""

    features: frozenset[Feature] = frozenset()
    tasklets: float = 1
    copies: float = 1
    maps: float = 1
    graphs: float = 0.5
    loops: float = 4
    assignments: float = 3
    control: float = 0.05  # a piece is control flow
    new_state: float = 0.03
    new_container: float = 0.6
    follow: float = 0.85  # read what was written last
    single: float = 0.05  # a container has one element
    write_back: float = 0.5  # overwrite what was used last
    irregular: float = 0.2  # take a part, a shift or a reversal where the plain access would do


class _Theme(NamedTuple):
    """`core` features are always on, `related` ones mostly, and the others with a chance from `density`."""

    core: str
    related: str
    style: Style
    weight: int = 4
    density: tuple[float, ...] = (0.1, 0.25, 0.4)


_THEMES = (
    _Theme(
        "states assignment",
        "data_condition partial side_effect branch dead_state multiple_outputs array_connector dead_write",
        Style(tasklets=5, loops=1, assignments=8, control=0.4, new_state=0.3, new_container=0.25, follow=0.6),
        weight=3,
    ),
    _Theme(
        "copy map",
        "nested_graph multidimensional partial step strides view setzero converting_copy dtypes fractions wcr",
        Style(tasklets=0.5, copies=6, maps=3, graphs=1.5, follow=0.92, new_container=0.75),
        weight=5,
    ),
    _Theme(
        "copy reshape",
        "multidimensional regroup",
        Style(tasklets=0.3, copies=9, follow=0.92, new_container=0.8),
        density=(0.05, 0.2),
    ),
    _Theme(
        "states",
        "copy",
        Style(tasklets=9, maps=0, graphs=0, control=0, new_state=0.2, new_container=0.4, follow=0.5, single=0.9),
        weight=3,
        density=(0.03, 0.1),
    ),
    _Theme(
        "map",
        "wcr dynamic_write indirect multiple_outputs ordering_edge multidimensional partial local_transient setzero",
        Style(tasklets=0.3, maps=9, follow=0.92),
        weight=3,
    ),
    _Theme(
        "map",
        "wcr dynamic_write multiple_outputs",
        Style(tasklets=0.3, maps=9, control=0, follow=0.9, new_container=0.75, single=0),
        weight=5,
        density=(0.03, 0.12),
    ),
    _Theme(
        "loop",
        "assignment data_condition dead_write ordering_edge side_effect partial copy multiple_outputs array_connector",
        Style(tasklets=5, loops=16, control=0.4, new_container=0.55, follow=0.8),
        weight=5,
    ),
    _Theme(
        "nested_graph map",
        "nested_layout symbol_mapping symbolic_shape multidimensional view strides partial copy multiple_outputs",
        Style(copies=2, maps=2, graphs=3),
        weight=2,
    ),
)
_UNTHEMED_WEIGHT = 3  # About one program in ten, for what no theme has thought of.
# Without a theme these are left out less often, since most other features show only together with one of them.
_STRUCTURAL = "states copy map multidimensional loop"


def _unthemed(chooser: Chooser) -> _Theme:
    style = Style(
        tasklets=chooser.pick((1, 3, 9)),
        copies=chooser.pick((1, 3, 9)),
        maps=chooser.pick((1, 3, 9)),
        graphs=chooser.pick((0.5, 1.5, 4)),
        control=chooser.pick((0.1, 0.2, 0.35)),
        new_state=chooser.pick((0.03, 0.15, 0.4)),
        new_container=chooser.pick((0.2, 0.5, 0.75)),
        follow=chooser.pick((0.4, 0.65, 0.9)),
    )
    return _Theme("", _STRUCTURAL, style, density=(0.3, 0.5, 0.75))


def draw_style(chooser: Chooser, allowed: Iterable[str]) -> Style:
    permitted = {Feature(name) for name in allowed}
    possible = [(theme, theme.weight * permitted.issuperset(theme.core.split())) for theme in _THEMES]
    theme = chooser.weighted([(None, _UNTHEMED_WEIGHT), *possible]) or _unthemed(chooser)
    core, related = theme.core.split(), theme.related.split()
    density = chooser.pick(theme.density)
    features = frozenset(
        feature
        for feature in Feature
        if feature in permitted and (feature in core or chooser.chance(0.75 if feature in related else density))
    )
    return replace(
        theme.style,
        features=features,
        copies=theme.style.copies if Feature.COPY in features else 0,
        maps=theme.style.maps if Feature.MAP in features else 0,
        graphs=theme.style.graphs if Feature.NESTED_GRAPH in features else 0,
        write_back=chooser.pick((0.2, 0.5, 0.8)),
        irregular=chooser.pick((0.08, 0.2, 0.45)),
    )
