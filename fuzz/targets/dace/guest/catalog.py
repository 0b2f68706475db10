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
from dace.transformation.pass_pipeline import Modifies, Pass, Pipeline
from dace.transformation.transformation import ExpandTransformation, PatternTransformation, SubgraphTransformation

from . import faults

CODEGEN = "codegen"
DRIVERS = ("simplify", "greedy_fuse", "auto_optimize")

_PACKAGES = ("dace.transformation", "dace.sdfg.analysis")
# Searched in a class's module and name. DaCe's classes do not say what they run on.
_OTHER_HARDWARE = {
    "a GPU": r"gpu|warp|threadblock|out_of_kernel",
    "an FPGA": r"fpga|hbm|bank_split|streaming_memory",
    "MPI": r"\.mpi |map_distribution",
    "an Arm processor with SVE": r"\.sve",
    "ONNX Runtime or PyTorch": r"onnx|torch|autodiff",
}
# It is the base of the loop transformations, and its own `apply` is empty.
_BASES = frozenset({"DetectLoop"})


class UnknownPass(Exception):
    """The installed DaCe has no class of that name."""


def subclasses(base: Any) -> Iterator[Any]:
    for child in base.__subclasses__():
        yield child
        yield from subclasses(child)


@functools.cache
def _classes() -> dict[str, Any]:
    for package in map(importlib.import_module, _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.", lambda _: None):
            with contextlib.suppress(ImportError):  # Some need optional packages, such as torch.
                importlib.import_module(module.name)
    # An expansion is the definition of a library node, and no pass.
    found = {
        c for c in subclasses(Pass) if c.__module__.startswith("dace.") and not issubclass(c, ExpandTransformation)
    }
    return {cls.__name__: cls for cls in sorted(found, key=lambda cls: (cls.__name__, cls.__module__))}


@functools.cache
def installed() -> dict[str, Any]:
    """Every class that can be run as a step, by name."""
    return {name: cls for name, cls in _classes().items() if _is_runnable(cls)}


def _is_runnable(cls: Any) -> bool:
    if inspect.isabstract(cls):
        return False
    if is_transformation(cls):
        return cls.apply not in (PatternTransformation.apply, SubgraphTransformation.apply)
    return bool(cls.__module__ != Pass.__module__ and cls.apply_pass is not Pass.apply_pass)


def is_pattern(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, PatternTransformation)


def is_subgraph(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, SubgraphTransformation)


def is_transformation(cls: Any) -> bool:
    return is_pattern(cls) or is_subgraph(cls)


def is_rewrite(instance: Any) -> bool:
    """Whether a pass changes the graph itself. An analysis does not, and a pipeline leaves it to its members."""
    runs_others = isinstance(instance, Pipeline) or hasattr(instance, "transformations")
    says_what_it_modifies = type(instance).modifies is not Pass.modifies  # The base class's method raises.
    return not runs_others and says_what_it_modifies and instance.modifies() != Modifies.Nothing


def is_class(name: str) -> bool:
    """Whether a step is one rewrite, rather than a driver of many. A user's function counts as one."""
    return name not in (CODEGEN, *DRIVERS)


def is_function(name: str) -> bool:
    return is_class(name) and not isinstance(lookup(name), type)


def needs_match(name: str) -> bool:
    return is_class(name) and is_transformation(lookup(name))


def pattern_size(name: str) -> int:
    """How many nodes a match has. A subgraph has at least two maps."""
    cls = lookup(name)
    return max(len(pattern.nodes()) for pattern in cls.expressions()) if is_pattern(cls) else 2


@functools.cache
def files_of(name: str) -> list[str]:
    """Where a pass is written: its own module, and those of the transformations that it names."""
    cls = lookup(name)
    if is_function(name):
        return [inspect.unwrap(cls).__code__.co_filename] if inspect.isfunction(cls) else []
    named = _names_in(vars(cls).values())
    named |= _names_in(getattr(dace.sdfg.utils, word, None) for word in named)  # As FuseStates calls `fuse_states`.
    helpers = [helper for word, helper in installed().items() if word in named and is_pattern(helper)]
    return sorted({inspect.getfile(each) for each in (cls, *helpers)})


def _names_in(members: Iterable[Any]) -> set[str]:
    functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
    return {word for function in functions for word in function.__code__.co_names}


def lookup(name: str) -> Any:
    if ":" in name:
        return _users_pass(name)
    if name not in installed():
        raise UnknownPass(name)
    return installed()[name]


def _users_pass(name: str) -> Any:
    module, _, attribute = name.partition(":")
    found = getattr(importlib.import_module(module), attribute)
    if not (issubclass(found, Pass) if isinstance(found, type) else callable(found)):
        raise TypeError(f"{attribute} is neither a subclass of DaCe's Pass nor a function")
    return found


def default_steps() -> list[str]:
    return ["simplify", *(name for name in installed() if name not in left_out()), CODEGEN]


@functools.cache
def left_out() -> dict[str, str]:
    """The classes that a campaign does not try unless they are named, each with the reason."""
    return {name: reason for name, cls in _classes().items() if (reason := _why_left_out(cls))}


def _why_left_out(cls: Any) -> str:
    if not _is_runnable(cls) or cls.__name__ in _BASES:
        return "a base class, with no rewrite of its own"
    for hardware, words in _OTHER_HARDWARE.items():
        if re.search(words, f"{cls.__module__} {cls.__name__}", re.IGNORECASE):
            return f"it needs {hardware}"
    if "deprecated" in (cls.__doc__ or "").lower() and cls.__mro__[1] in installed().values():
        return f"an old name for {cls.__mro__[1].__name__}"
    if "transformations" in getattr(cls, "__properties__", ()):
        return "it only runs other transformations, and each of those is tested by itself"
    try:
        is_analysis = "analysis" in cls.__module__.split(".") or cls().modifies() == Modifies.Nothing
    except Exception as error:
        return f"it cannot be constructed without --option: {faults.summary(error)}"
    return "an analysis, which changes nothing" if is_analysis else ""
