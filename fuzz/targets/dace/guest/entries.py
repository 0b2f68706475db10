"""The calls by which a user's code hands an SDFG to a pass, and which passes and options each one stands for."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from anyorder_guest import PassCall, literal

from .order import is_a

_PIPELINE = "dace.transformation.pass_pipeline"
_SDFG = "dace.sdfg.sdfg"
_AUTO = "dace.transformation.auto.auto_optimize"
_METHODS = ("apply_pass", "apply_pattern", "apply", "apply_to", "can_be_applied_to")
# These say where a match is, or how loud a pass is.
_NO_OPTIONS = frozenset(
    {"cfg_id", "sdfg_id", "state_id", "_subgraph", "subgraph", "expr_index", "progress", "verbose", "passes"}
    | {"validate", "validate_all", "device", "sdfg", "self", "graph_or_subgraph"}
)
_Pass = tuple[Any, dict[str, Any]]


def _calls(passes_of: Callable[..., Iterator[_Pass]], /, *arguments: Any, **keywords: Any) -> list[PassCall]:
    if not _is_users_call() or (sdfg := _root_among([*arguments, *keywords.values()])) is None:
        return []
    return [
        PassCall(_name_of(step), {name: value for name, value in options.items() if name not in _NO_OPTIONS}, sdfg)
        for step, options in passes_of(*arguments, **keywords)
    ]


def _name_of(step: Any) -> Any:
    """A user's own class is given as it is, and the recorder notes where to import it from."""
    return step.__name__ if isinstance(step, type) and step.__module__.startswith("dace.") else step


def _is_users_call() -> bool:
    """Whether only DaCe's ways of applying passes lie between here and the user, and not its front end or compiler."""
    frame: Any = sys._getframe()
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("dace.", "anyorder_guest")):
        is_applying = module == _SDFG and frame.f_code.co_name.startswith("apply_")
        if not (is_applying or module.startswith(("dace.transformation.", "anyorder_guest"))):
            return False
        frame = frame.f_back
    return True


def _root_among(arguments: list[Any]) -> Any:
    """The outermost SDFG of the call. A transformation that has been matched knows its own."""
    graphs = [getattr(each, "graph", each) if is_a(each, "SubgraphView") else each for each in arguments]
    graphs.append(getattr(arguments[0], "_sdfg", None))
    sdfgs = [each.parent if is_a(each, "SDFGState") else each for each in graphs]
    sdfg = next((each for each in sdfgs if is_a(each, "SDFG")), None)
    while sdfg is not None and sdfg.parent_sdfg is not None:
        sdfg = sdfg.parent_sdfg
    return sdfg


def _passes_of_driver(name: str, /, *_: Any, **keywords: Any) -> Iterator[_Pass]:
    yield name, keywords


def _passes_of_method(receiver: Any, /, *arguments: Any, **keywords: Any) -> Iterator[_Pass]:
    if isinstance(receiver, type):
        return _passes_of_class(receiver, *arguments, **keywords)
    return _passes_of_instance(receiver)


def _passes_of_class(cls: Any, /, *arguments: Any, **keywords: Any) -> Iterator[_Pass]:
    """A subgraph transformation takes its options as keywords, and a pattern as a dictionary."""
    given = next((each for each in [keywords.get("options"), *arguments] if isinstance(each, dict)), keywords)
    yield cls, {name: value for name, value in given.items() if name in getattr(cls, "__properties__", ())}


def _passes_of_instance(instance: Any) -> Iterator[_Pass]:
    cls = type(instance)
    if hasattr(instance, "transformations") or cls.__module__ == _PIPELINE:
        for member in getattr(instance, "transformations", None) or getattr(instance, "passes", ()):
            yield from _passes_of_method(member)
    elif not is_a(instance, "ExpandTransformation"):
        defaults = {name: each.default for name, each in getattr(cls, "__properties__", {}).items()}
        defaults.update({name: each.default for name, each in constructor_parameters(cls).items()})
        values = {name: getattr(instance, name) for name in defaults if hasattr(instance, name)}
        yield cls, {name: value for name, value in values.items() if literal(value) != literal(defaults[name])}


def constructor_parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    constructor = cls.__init__
    while getattr(constructor, "__name__", "") == "initialize_properties":  # DaCe's wrapper hides the signature.
        constructor = inspect.getclosurevars(constructor).nonlocals["init"]
    return inspect.signature(constructor).parameters


def _driver(name: str) -> Callable[..., list[PassCall]]:
    return functools.partial(_calls, functools.partial(_passes_of_driver, name))


ENTRIES = {
    **{f"{_PIPELINE}:Pass.{method}": functools.partial(_calls, _passes_of_method) for method in _METHODS},
    f"{_SDFG}:SDFG.simplify": _driver("simplify"),
    f"{_AUTO}:greedy_fuse": _driver("greedy_fuse"),
    f"{_AUTO}:auto_optimize": _driver("auto_optimize"),
}
