"""The registered passes, and a user's own, as functions of a program."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from xdsl.backend.register_stack import OutOfRegisters
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from anyorder_guest import Declined, PassCall, paused

from .programs import MlirProgram, context, universe

_EXTERNAL = ("mlir-opt",)
"""These hand the module to another program."""
_POSITIONS = ("op_index", "operation_index", "matched_operation_index")
"""These options pick an operation by its position, where another listing has another one."""
_CHANGING_RESULTS = ("apply-pdl", "apply-eqsat-pdl", "distribute-stencil", "stencil-shape-minimize")
"""How the names of passes begin that apply whatever rewrites they are given, or that shrink a stencil's domain."""


class RegisteredPasses(Mapping[str, Callable[..., None]]):
    """A pass is imported when it is asked for, since importing them all takes seconds."""

    def __iter__(self) -> Iterator[str]:
        return (name for name in universe().all_passes if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in universe().all_passes and name not in _EXTERNAL

    def __getitem__(self, name: str) -> Callable[..., None]:
        try:
            return as_pass(universe().all_passes[name]())
        except ImportError:  # It needs an optional package, which must not keep the other passes from being tested.
            return _decline


def _decline(program: MlirProgram, **options: Any) -> None:
    raise Declined


def as_pass(given: Any) -> Callable[..., Any]:
    """From a subclass of `ModulePass`, an instance of one, or a function that changes a module in place."""
    if isinstance(given, ModulePass):
        return lambda program: _apply(given, program)
    if not (isinstance(given, type) and issubclass(given, ModulePass)):
        return lambda program, **options: given(program.module, **options)
    return _with_options(given)


def _with_options(pass_class: Any) -> Callable[..., None]:
    def apply(program: MlirProgram, /, **options: Any) -> None:
        with paused():
            instance = pass_class.from_spec(spec_of(pass_class.name, options))
        _apply(instance, program)

    # With these, a misspelt `--option` is refused. A pass declines the programs whose files lack a required one.
    options = [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for field in dataclasses.fields(pass_class)
    ]
    program = inspect.Parameter("_program", inspect.Parameter.POSITIONAL_ONLY)
    vars(apply)["__signature__"] = inspect.Signature([program, *options])
    return apply


def _apply(instance: Any, program: MlirProgram) -> None:
    if program.has_moved and any(getattr(instance, name, None) is not None for name in _POSITIONS):
        raise Declined
    program.may_compute_otherwise |= instance.name.startswith(_CHANGING_RESULTS)
    try:
        instance.apply(context().clone(), program.module)
    except OutOfRegisters:  # Another listing keeps other values alive at once, and may well need more.
        raise Declined from None


def spec_of(name: str, options: Mapping[str, Any]) -> ArgSpec:
    """The pass as `xdsl-opt -p` takes it, where every option is a tuple."""
    return ArgSpec(name, {key: _as_tuple(value) for key, value in options.items()})


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, (list, tuple)):
        return tuple(value)
    return () if value is None else (value,)


def options_of(spec: ArgSpec) -> dict[str, Any]:
    parameters = spec.normalize_parameter_names().parameters
    return {name: values[0] if len(values) == 1 else values for name, values in parameters.items()}


def called_pass(instance: Any, *_: Any, **__: Any) -> list[PassCall]:
    """What `record` saves of a call of `ModulePass.apply`."""
    load = universe().all_passes.get(getattr(instance, "name", None))
    is_registered = load is not None and load() is type(instance)
    return [PassCall(instance.name if is_registered else type(instance), options_of(instance.spec()))]


def remember_traits() -> None:
    """xDSL walks a set to look up a trait, so every run would seem to depend on that set's order, and be repeated.

    The order can matter only where several traits match. Those look-ups still walk the set.
    """
    first_of, all_of = Operation.get_trait.__func__, Operation.get_traits_of_type.__func__

    @functools.cache
    def matches(traits: frozenset[Any], wanted: type) -> list[Any]:
        with paused():
            return [each for each in traits if isinstance(each, wanted)]

    def get_trait(cls: Any, trait: Any) -> Any:
        if not isinstance(trait, type) or len(found := matches(cls.traits.traits, trait)) > 1:
            return first_of(cls, trait)
        return found[0] if found else None

    def get_traits_of_type(cls: Any, trait_type: type) -> Any:
        found = matches(cls.traits.traits, trait_type)
        return all_of(cls, trait_type) if len(found) > 1 else list(found)

    Operation.get_trait, Operation.get_traits_of_type = classmethod(get_trait), classmethod(get_traits_of_type)
