"""The passes and transformations that the installed DaCe offers, found by looking at it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator
from typing import Any

import dace.sdfg.utils
import dace.transformation
from dace.transformation.pass_pipeline import Modifies, Pass, Pipeline
from dace.transformation.passes.simplify import SIMPLIFY_PASSES
from dace.transformation.transformation import ExpandTransformation, PatternTransformation, SubgraphTransformation

CODEGEN = "codegen"
DRIVERS = ("simplify", "greedy_fuse", "auto_optimize")

_OTHER_HARDWARE = re.compile(
    r"gpu|fpga|\.mpi |\.sve|hbm|onnx|warp|threadblock|to_device|bank_split|"
    r"streaming_memory|StreamTransient|map_distribution",
    re.IGNORECASE,
)
# DetectLoop is the base of the loop transformations, and does nothing itself.
_NO_REWRITES = frozenset({"DetectLoop"})
# Properties without which a transformation has nothing to do, or may do the wrong thing by its own description.
_NEEDED_FROM_THE_USER = frozenset({"parameters", "identity", "lower_overlap", "vector_len"})
# The defaults are 64 and 128, under which a small array is a single tile and tiling is not tested.
_SMALL_TILES = {"tile_sizes": (2,), "tile_size": 2}


class UnknownPass(Exception):
    pass


def subclasses(base: Any) -> Iterator[Any]:
    for child in base.__subclasses__():
        yield child
        yield from subclasses(child)


@functools.cache
def installed() -> dict[str, Any]:
    """Every class that can be run as a step, by name."""
    for module in pkgutil.walk_packages(dace.transformation.__path__, "dace.transformation.", lambda _: None):
        with contextlib.suppress(ImportError):  # Some need optional packages, such as torch.
            importlib.import_module(module.name)
    found = {cls for cls in subclasses(Pass) if cls.__module__.startswith("dace.") and _is_runnable(cls)}
    return {cls.__name__: cls for cls in sorted(found, key=lambda cls: (cls.__name__, cls.__module__))}


def _is_runnable(cls: Any) -> bool:
    if inspect.isabstract(cls) or issubclass(cls, ExpandTransformation):
        return False
    if is_pattern(cls):
        return bool(cls.apply is not PatternTransformation.apply)
    if is_subgraph(cls):
        return bool(cls.apply is not SubgraphTransformation.apply)
    return bool(cls.__module__ != Pass.__module__ and cls.apply_pass is not Pass.apply_pass)


def is_pattern(cls: Any) -> bool:
    return issubclass(cls, PatternTransformation)


def is_subgraph(cls: Any) -> bool:
    return issubclass(cls, SubgraphTransformation)


def is_rewrite(instance: Any) -> bool:
    """Whether a pass changes the graph itself. An analysis does not, and a pipeline leaves it to its members."""
    runs_others = isinstance(instance, Pipeline) or hasattr(instance, "transformations")
    says_what_it_modifies = type(instance).modifies is not Pass.modifies  # The base class's method raises.
    return not runs_others and says_what_it_modifies and instance.modifies() != Modifies.Nothing


def is_class(name: str) -> bool:
    return name not in (CODEGEN, *DRIVERS)


def needs_match(name: str) -> bool:
    return is_class(name) and (is_pattern(lookup(name)) or is_subgraph(lookup(name)))


def pattern_size(name: str) -> int:
    """How many nodes a match has. A subgraph has at least two maps."""
    cls = lookup(name)
    return max(len(pattern.nodes()) for pattern in cls.expressions()) if is_pattern(cls) else 2


@functools.cache
def files_of(name: str) -> list[str]:
    """Where a pass is written: its own module, and those of the transformations that it names."""
    cls = lookup(name)
    named = _names_in(vars(cls).values())
    named |= _names_in(getattr(dace.sdfg.utils, word, None) for word in named)  # As FuseStates calls `fuse_states`.
    helpers = [helper for word, helper in installed().items() if word in named and is_pattern(helper)]
    return sorted({inspect.getfile(each) for each in (cls, *helpers)})


def _names_in(members: Iterable[Any]) -> set[str]:
    functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    return {word for function in functions for word in function.__code__.co_names}


def lookup(name: str) -> Any:
    if ":" in name:
        return _users_class(name)
    if name not in installed():
        raise UnknownPass(name)
    return installed()[name]


def _users_class(name: str) -> Any:
    module, _, attribute = name.partition(":")
    cls = getattr(importlib.import_module(module), attribute)
    if not (isinstance(cls, type) and issubclass(cls, Pass)):
        raise TypeError(f"{attribute} is not a subclass of DaCe's Pass")
    return cls


def options(cls: Any) -> dict[str, Any]:
    """The properties that a transformation is given in place of its defaults."""
    if not cls.__module__.startswith("dace."):
        return {}
    return {name: value for name, value in _SMALL_TILES.items() if name in cls.__properties__}


def default_steps() -> list[str]:
    patterns = [name for name, cls in installed().items() if is_pattern(cls) and _suits_any_cpu_program(cls)]
    return ["simplify", *(cls.__name__ for cls in SIMPLIFY_PASSES), *patterns, CODEGEN]


def _suits_any_cpu_program(cls: Any) -> bool:
    if _OTHER_HARDWARE.search(f"{cls.__module__} {cls.__name__}") or cls.__name__ in _NO_REWRITES:
        return False
    properties = getattr(cls, "__properties__", {})
    return not _NEEDED_FROM_THE_USER & set(properties) and not _is_alias(cls)


def _is_alias(cls: Any) -> bool:
    """Whether a class is only an old name for another transformation."""
    return "deprecated" in (cls.__doc__ or "").lower() and cls.__mro__[1] in installed().values()
