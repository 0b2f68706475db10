"""What a node reads, writes and aliases, and so which nodes must keep their order. Nothing is run to find that out.

An ATen operator declares it in its schema. Any other call is judged by torch's naming rules, and where those do not
tell, it stays where it is.
"""

from __future__ import annotations

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx.node import map_arg

_GLOBAL_STATE = "<global state>"
"""Stands for one storage, which every random operator and every custom one writes."""
_KNOWN_MODULES = ("torch", "torch._C._nn", "torch.functional", "torch.nn.functional", "_operator", "math")
_WRITING_OPERATORS = re.compile(r"(__)?(setitem|delitem|i(add|sub|mul|\w*div|mod|pow|and|or|xor|matmul|.shift))(__)?")
_RANDOM_NAMES = re.compile(r"rand|dropout|bernoulli|multinomial|normal|uniform|poisson|rrelu|gumbel|attention")
_UNDECLARED_WRITERS = re.compile(r"batch_norm|instance_norm")
"""In training, these update their running statistics, and their schemas do not say so."""
_PURE_LAYERS = re.compile(r"torch\.nn\.modules\.(activation|conv|linear|normalization|pooling|flatten|padding)")


class NodeEffects(NamedTuple):
    reads: Iterable[Any] = ()
    writes: Iterable[Any] = ()
    aliases: Iterable[Any] = ()
    """The operands with which its result may share a storage."""
    changes_global_state: bool = False
    is_fixed: bool = False


def needs_of(graph: Any) -> dict[str, list[str]]:
    """For each node but the placeholders and the output, the names of the nodes that must come before it.

    Besides its operands, these are the nodes that use a storage which it uses, if either of the two writes to it.
    """
    storages: dict[Any, list[str]] = {}
    last_write: dict[str, str] = {}
    readers: defaultdict[str, list[str]] = defaultdict(list)
    needs: dict[str, list[str]] = {}
    since_fixed: list[str] = []
    fixed: list[str] = []
    for node in graph.nodes:
        if node.op in ("placeholder", "output"):
            storages[node] = [node.name]
            continue
        effects = effects_of(node)
        own = f"self.{node.target}" if node.op == "get_attr" else node.name
        storages[node] = list(dict.fromkeys([own, *(each for alias in effects.aliases for each in storages[alias])]))
        read = [each for operand in effects.reads for each in storages[operand]]
        written = [each for operand in effects.writes for each in storages[operand]]
        if effects.changes_global_state:
            written.append(_GLOBAL_STATE)
        needed = [*fixed, *(operand.name for operand in node.all_input_nodes if operand.op != "placeholder")]
        needed += [last_write[each] for each in (*read, *written) if each in last_write]
        for each in written:
            needed += readers.pop(each, [])
            last_write[each] = node.name
        for each in read:
            readers[each].append(node.name)
        if effects.is_fixed:
            needed += since_fixed
            fixed, since_fixed = [node.name], []
        since_fixed.append(node.name)
        needs[node.name] = list(dict.fromkeys(needed))
    return needs


def effects_of(node: Any) -> NodeEffects:
    operands = node.all_input_nodes
    if node.op == "get_attr":
        return NodeEffects()
    if isinstance(node.target, OpOverload):
        return _declared_effects(node)
    if node.target is operator.getitem:  # It takes a part of a tuple, or indexes a tensor.
        is_unpacking = isinstance(getattr(node.args[0], "target", None), OpOverload) and type(node.args[1]) is int
        return NodeEffects(() if is_unpacking else operands, aliases=operands)
    return NodeEffects(operands, aliases=operands, is_fixed=not _is_pure_by_name(node))


class _Declaration(NamedTuple):
    """What an ATen operator says of itself."""

    parameters: list[str]
    defaults: dict[str, Any]
    aliased: list[str]
    written: list[str]
    changes_shape: bool
    is_seeded: bool
    is_composite: bool
    may_update_statistics: bool


@functools.cache
def _declaration(target: Any) -> _Declaration:
    formals = target._schema.arguments
    aliased = [each for each in formals if each.alias_info is not None]
    return _Declaration(
        parameters=[each.name for each in formals],
        defaults={each.name: each.default_value for each in formals if each.has_default_value()},
        aliased=[each.name for each in aliased],
        written=[each.name for each in aliased if each.alias_info.is_write],
        changes_shape=torch.Tag.inplace_view in target.tags,
        is_seeded=torch.Tag.nondeterministic_seeded in target.tags,
        is_composite=target.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd),
        may_update_statistics=bool(_UNDECLARED_WRITERS.search(target.__name__)) and "functional" not in target.__name__,
    )


def _declared_effects(node: Any) -> NodeEffects:
    target, operands, declared = node.target, node.all_input_nodes, _declaration(node.target)
    if declared.changes_shape:  # Even a view of the tensor reads that.
        return NodeEffects(aliases=operands, is_fixed=True)
    # An operator that is made of others may return a view of any operand, or a copy, whatever its schema says.
    may_alias_any = declared.is_composite or "unsafe" in target.__name__
    return NodeEffects(
        reads=() if target.is_view and not declared.is_composite else operands,
        writes=written_operands(node),
        aliases=operands if may_alias_any else _operands_named(node, declared.aliased),
        changes_global_state=is_random(node) or target.namespace not in ("aten", "prims"),
    )


def _named_arguments(node: Any) -> dict[str, Any]:
    declared = _declaration(node.target)
    return {**declared.defaults, **dict(zip(declared.parameters, node.args, strict=False)), **node.kwargs}


def _operands_named(node: Any, names: list[str]) -> list[Any]:
    operands: list[Any] = []
    if names:
        map_arg([value for name, value in _named_arguments(node).items() if name in names], operands.append)
    return operands


def written_operands(node: Any) -> list[Any]:
    """Of an ATen operator."""
    if not isinstance(node.target, OpOverload):
        return []
    declared = _declaration(node.target)
    if declared.may_update_statistics:
        given = _named_arguments(node)
        if given.get("training") or given.get("use_input_stats"):
            return _operands_named(node, [*declared.written, "running_mean", "running_var"])
    return _operands_named(node, declared.written)


def is_random(node: Any) -> bool:
    if not isinstance(node.target, OpOverload) or not _declaration(node.target).is_seeded:
        return False
    given = _named_arguments(node)
    return given.get("train") is not False and given.get("dropout_p") != 0


def _is_pure_by_name(node: Any) -> bool:
    if node.op == "call_module":
        owner = node.graph.owning_module
        return owner is not None and _is_pure_layer(owner.get_submodule(node.target))
    if node.op == "call_function" and getattr(node.target, "__module__", None) not in _KNOWN_MODULES:
        return node.target is getattr
    name = node.target if node.op == "call_method" else node.target.__name__
    is_in_place = name.endswith("_") and name not in ("and_", "or_", "not_", "is_")
    is_private_or_setter = name.startswith(("_", "set_", "register_")) or name in ("backward", "manual_seed")
    # `inplace` and `training` are often passed by position.
    has_flag = node.kwargs.get("inplace") or node.kwargs.get("training") or any(each is True for each in node.args)
    has_effects = _WRITING_OPERATORS.fullmatch(name) or _RANDOM_NAMES.search(name) or "out" in node.kwargs
    return not (is_in_place or is_private_or_setter or has_flag or has_effects)


def _is_pure_layer(layer: Any) -> bool:
    if getattr(layer, "inplace", False) or getattr(layer, "max_norm", None) is not None:
        return False
    home = type(layer).__module__
    if layer.training:
        return bool(_PURE_LAYERS.fullmatch(home)) and not _RANDOM_NAMES.search(type(layer).__name__.lower())
    return bool(home.startswith("torch.nn.modules."))


def is_aten(graph: Any) -> bool:
    calls = (node for node in graph.nodes if node.op.startswith("call_"))
    return all(isinstance(node.target, OpOverload) or node.target is operator.getitem for node in calls)


def writers_in(graph: Any) -> list[Any]:
    return [node for node in graph.nodes if written_operands(node)]
