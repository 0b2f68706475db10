"""Runs inside the user's own command, and saves each SDFG that their code hands to a pass.

It changes nothing that the command can see of DaCe, and whatever goes wrong here is noted and not raised.
"""

from __future__ import annotations

import ast
import copy
import enum
import functools
import hashlib
import importlib.abc
import inspect
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

SPOOL, START = "ANYORDER_RECORD_SPOOL", "ANYORDER_RECORD_START"
"""The variables that name the folder to write to, and the one in which the command was started."""

_PIPELINE = "dace.transformation.pass_pipeline"
_SDFG = "dace.sdfg.sdfg"
_ENTRIES = ("apply_pass", "apply_pattern", "apply", "apply_to", "can_be_applied_to")
# These say where a match is, or how loud a pass is.
_NO_OPTIONS = frozenset(
    {"cfg_id", "sdfg_id", "state_id", "_subgraph", "subgraph", "expr_index", "progress", "verbose", "passes"}
    | {"validate", "validate_all", "device", "sdfg", "self", "graph_or_subgraph"}
)
_Pass = tuple[Any, dict[str, Any]]

_thread = threading.local()


class _AfterImport(importlib.abc.MetaPathFinder):
    """Wraps DaCe's entry points as their modules are loaded, and costs a command that never imports DaCe nothing."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _HOOKS:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = loader = copy.copy(spec.loader)
            execute = loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                _HOOKS[name](module)

            vars(loader)["exec_module"] = exec_module
        return spec


def install() -> None:
    if SPOOL in os.environ:
        sys.meta_path.insert(0, _AfterImport())


def _hook_passes(module: Any) -> None:
    def on_subclass(cls: Any, /, **kwargs: Any) -> None:
        super(module.Pass, cls).__init_subclass__(**kwargs)
        _hook_class(cls)

    module.Pass.__init_subclass__ = classmethod(on_subclass)
    for cls in [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, module.Pass)]:
        _hook_class(cls)


def _hook_class(cls: Any) -> None:
    for name in _ENTRIES:
        member = vars(cls).get(name)
        if isinstance(member, classmethod):
            setattr(cls, name, classmethod(_recording(member.__func__, _passes_of_class)))
        elif inspect.isfunction(member):
            setattr(cls, name, _recording(member, _passes_of_instance))


def _hook_drivers(owner: Any, *names: str) -> None:
    for name in [name for name in names if hasattr(owner, name)]:
        setattr(owner, name, _recording(getattr(owner, name), functools.partial(_passes_of_driver, name)))


_HOOKS: dict[str, Callable[[Any], None]] = {
    _PIPELINE: _hook_passes,
    _SDFG: lambda module: _hook_drivers(module.SDFG, "simplify"),
    "dace.transformation.auto.auto_optimize": lambda module: _hook_drivers(module, "greedy_fuse", "auto_optimize"),
}


def _recording(function: Any, passes_of: Callable[..., Iterator[_Pass]]) -> Any:
    @functools.wraps(function)
    def recording(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True  # For pytest, whose report then looks as it does without us.
        if getattr(_thread, "is_in_a_pass", False):
            return function(*args, **kwargs)
        _thread.is_in_a_pass = True
        try:
            if _is_users_call():
                _note(functools.partial(passes_of, *args, **kwargs), [*args, *kwargs.values()])
            return function(*args, **kwargs)
        finally:
            _thread.is_in_a_pass = False

    return recording


def _is_users_call() -> bool:
    """Whether only DaCe's ways of applying passes lie between here and the user, and not its front end or compiler."""
    frame: Any = sys._getframe(2)
    while frame is not None and (module := frame.f_globals.get("__name__", "")).startswith("dace."):
        is_applying = module == _SDFG and frame.f_code.co_name.startswith("apply_")
        if not (is_applying or module.startswith("dace.transformation.")):
            return False
        frame = frame.f_back
    return True


def _is_a(thing: Any, name: str) -> bool:
    return any(base.__name__ == name for base in (thing if isinstance(thing, type) else type(thing)).__mro__)


def _passes_of_driver(name: str, /, *_: Any, **kwargs: Any) -> Iterator[_Pass]:
    yield name, kwargs


def _passes_of_class(cls: Any, /, *args: Any, **kwargs: Any) -> Iterator[_Pass]:
    """A subgraph transformation takes its options as keywords, and a pattern as a dictionary."""
    given = next((each for each in [kwargs.get("options"), *args] if isinstance(each, dict)), kwargs)
    yield cls, {name: value for name, value in given.items() if name in getattr(cls, "__properties__", ())}


def _passes_of_instance(instance: Any, /, *_: Any, **__: Any) -> Iterator[_Pass]:
    cls = type(instance)
    if hasattr(instance, "transformations") or cls.__module__ == _PIPELINE:
        for member in getattr(instance, "transformations", None) or getattr(instance, "passes", ()):
            yield from _passes_of_class(member) if isinstance(member, type) else _passes_of_instance(member)
    elif not _is_a(cls, "ExpandTransformation"):
        defaults = {name: each.default for name, each in getattr(cls, "__properties__", {}).items()}
        defaults.update({name: each.default for name, each in constructor_parameters(cls).items()})
        values = {name: getattr(instance, name) for name in defaults if hasattr(instance, name)}
        yield cls, {name: value for name, value in values.items() if _literal(value) != _literal(defaults[name])}


def constructor_parameters(cls: Any) -> Mapping[str, inspect.Parameter]:
    constructor = cls.__init__
    while getattr(constructor, "__name__", "") == "initialize_properties":  # DaCe's wrapper hides the signature.
        constructor = inspect.getclosurevars(constructor).nonlocals["init"]
    return inspect.signature(constructor).parameters


def _literal(value: Any) -> str | None:
    """None for a value that cannot be written as one."""
    if isinstance(value, enum.Enum) or _is_a(value, "Basic"):  # The latter is a SymPy expression.
        text = value.name if isinstance(value, enum.Enum) else str(value)
        return text if text.lstrip("-").isdigit() else repr(text)
    if isinstance(value, (list, tuple, set)) and value:
        parts = [_literal(each) for each in value]
        if None in parts:
            return None
        listed = ", ".join(sorted(map(str, parts)) if isinstance(value, set) else map(str, parts))
        return (
            f"{{{listed}}}" if isinstance(value, set) else f"[{listed}]" if isinstance(value, list) else f"({listed},)"
        )
    try:
        ast.literal_eval(text := repr(value))
    except (ValueError, SyntaxError):
        return None
    return None if isinstance(value, (str, os.PathLike)) and os.path.isabs(value) else text


def _described(step: Any, options: dict[str, Any]) -> dict[str, Any]:
    literals = {name: _literal(value) for name, value in sorted(options.items()) if name not in _NO_OPTIONS}
    entry = {"options": {name: text for name, text in literals.items() if text is not None}}
    if isinstance(step, str) or step.__module__.startswith("dace."):
        return {"name": getattr(step, "__name__", step), **entry}
    file = Path(getattr(sys.modules.get(step.__module__), "__file__", None) or "__main__").resolve()
    module = file.stem if step.__module__ == "__main__" else step.__module__
    root = file.parents[min(module.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]
    start = os.environ[START]
    folder = {"folder": root.relative_to(start).as_posix()} if root.is_relative_to(start) else {}
    return {"name": f"{module}:{step.__qualname__}", **entry, **folder}


def _root_among(arguments: list[Any]) -> Any:
    """The outermost SDFG of the call. A transformation that has been matched knows its own."""
    graphs = [getattr(each, "graph", each) if _is_a(each, "SubgraphView") else each for each in arguments]
    graphs.append(getattr(arguments[0], "_sdfg", None))
    sdfgs = [each.parent if _is_a(each, "SDFGState") else each for each in graphs]
    sdfg = next((each for each in sdfgs if _is_a(each, "SDFG") and not isinstance(each, type)), None)
    while sdfg is not None and sdfg.parent_sdfg is not None:
        sdfg = sdfg.parent_sdfg
    return sdfg


def _note(passes: Callable[[], Iterator[_Pass]], arguments: list[Any]) -> None:
    from .saving import saved

    spool = Path(os.environ.get(SPOOL, ""))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sdfg, entries = _root_among(arguments), [_described(*each) for each in passes()]
            if sdfg is None or not entries or SPOOL not in os.environ:
                return
            text = saved(copy.deepcopy(sdfg))  # Saving refreshes what DaCe keeps on a graph.
        # The order of a dictionary's keys may follow the hash seed, and makes no other graph.
        name = hashlib.sha256(json.dumps(json.loads(text), sort_keys=True).encode()).hexdigest()[:12]
        line = {"graph": name, "text": text, "passes": entries}
    except Exception as error:
        line = {"error": f"{type(error).__name__}: {error}"}
    try:
        with (spool / f"{os.getpid()}-{threading.get_ident()}.jsonl").open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(line) + "\n")
    except OSError:
        pass  # The recording has ended, and this process has outlived it.
