"""The text form of a program. It is Python's syntax, with one node on a line, and is read without running it."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import _get_qualified_name

from .programs import Program
from .tensors import TensorSpec

_MODULES = {"aten": torch.ops.aten, "torch": torch, "operator": operator, "math": math}
_BUILTINS = {"getattr": getattr, "slice": slice, "float": float, "complex": complex, "tensor": TensorSpec}
_VALUE_MAKERS = (slice, float, complex, TensorSpec, torch.device)
_PLAIN = (bool, int, str, type(None), torch.dtype, torch.layout, torch.memory_format)


def text_of(program: Program) -> str:
    return "".join(f"{line}\n" for line in (f"seed({program.seed})", *_lines(program)))


def _lines(program: Program) -> Iterator[str]:
    yield from definitions(program)
    for node in with_reordered_users(program.graph):
        users = ("output" if user.op == "output" else user.name for user in node.users)
        yield f"users({node.name}, [{', '.join(users)}])"


def definitions(program: Program) -> Iterator[str]:
    """The lines for its attributes and its nodes."""
    for target, attribute in sorted(program.attributes.items()):
        if isinstance(attribute, Program):
            yield f"with submodule({target!r}):"
            yield from (f"    {line}" for line in _lines(attribute))
        else:
            yield f"attribute({target!r}, {source_of(attribute)})"
    output = []
    for node in program.graph.nodes:
        if node.op == "output":
            output.append(f"return {source_of(node.args[0])}")
        else:
            yield f"{node.name} = {_call(node, program)}"
    yield from output


def with_reordered_users(graph: Any) -> list[Any]:
    """The nodes whose users are in another order than building the graph line by line would give them."""
    places = {node: place for place, node in enumerate(graph.nodes)}
    shared = (node for node in places if len(node.users) > 1)
    return [node for node in shared if list(node.users) != sorted(node.users, key=lambda user: places.get(user, -1))]


def _call(node: Any, program: Program) -> str:
    if node.op == "placeholder":
        return f"placeholder({source_of(program.inputs[node.name]) if node.name in program.inputs else ''})"
    if node.op == "call_function":
        return f"{function_name(node.target)}({_arguments(node.args, node.kwargs)})"
    return f"{node.op}({_arguments((node.target, *node.args), node.kwargs)})"


def _arguments(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str:
    return ", ".join([*map(source_of, arguments), *(f"{key}={source_of(each)}" for key, each in keywords.items())])


@functools.cache
def function_name(function: Any) -> str:
    name: str = _get_qualified_name(function) if hasattr(function, "__name__") else type(function).__name__
    return name.replace("torch.ops.aten.", "aten.").replace("_operator.", "operator.")


def source_of(value: Any) -> str:
    """A Python expression for an argument of a node."""
    if isinstance(value, Node):
        return str(value.name)
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else f"float('{value}')"
    if isinstance(value, TensorSpec):
        defaults = TensorSpec._field_defaults
        given = {key: each for key, each in value._asdict().items() if key in defaults and each != defaults[key]}
        return f"tensor({_arguments((value.dtype, value.shape), given)})"
    if isinstance(value, list):
        return f"[{_arguments(value, {})}]"
    if isinstance(value, tuple):
        return f"({source_of(value[0])},)" if len(value) == 1 else f"({_arguments(value, {})})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{source_of(key)}: {source_of(each)}" for key, each in value.items()) + "}"
    if isinstance(value, slice):
        return f"slice({_arguments((value.start, value.stop, value.step), {})})"
    if isinstance(value, complex):
        return f"complex({_arguments((value.real, value.imag), {})})"
    if isinstance(value, torch.device):
        return "torch.device('cpu')"  # Programs always run there.
    if value is Ellipsis:
        return "..."
    return function_name(value) if callable(value) else f"unknown({type(value).__name__!r})"


def parse(text: str) -> Program:
    return _program(ast.parse(text).body)


def _program(statements: Sequence[ast.stmt]) -> Program:
    program, nodes = Program(Graph()), dict[str, Any]()
    for statement in statements:
        try:
            _add(statement, program, nodes)
        except (ValueError, TypeError, AttributeError, RuntimeError) as error:
            raise ValueError(f"line {statement.lineno}: {error}") from None
    if len(program.graph.find_nodes(op="output")) != 1:
        raise ValueError("a program must have one `return` line")
    return program


def _add(statement: ast.stmt, program: Program, nodes: dict[str, Any]) -> None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call):
            nodes[name] = _node(name, call, program, nodes)
        case ast.Return(value=ast.expr() as value):
            nodes["output"] = program.graph.output(_value(value, nodes))
        case ast.Expr(ast.Call(func=ast.Name("seed"), args=[ast.Constant(int(seed))])):
            program.seed = seed
        case ast.Expr(ast.Call(func=ast.Name("attribute"), args=[ast.Constant(str(target)), described])):
            program.attributes[target] = _value(described, nodes)
        case ast.With([ast.withitem(ast.Call(func=ast.Name("submodule"), args=[ast.Constant(str(target))]))], body):
            program.attributes[target] = _program(body)
        case ast.Expr(ast.Call(func=ast.Name("users"), args=[used, listed])):
            node, users = _value(used, nodes), dict.fromkeys(_value(listed, nodes))
            if users != node.users:
                raise ValueError(f"users() must list exactly the nodes that use {node.name}")
            node.users = users
        case _:
            raise ValueError("this kind of statement is not allowed in an fx program")


def _node(name: str, call: ast.Call, program: Program, nodes: Mapping[str, Any]) -> Any:
    arguments, keywords = _call_arguments(call, nodes)
    match call.func:
        case ast.Name("placeholder"):
            node = program.graph.placeholder(name)
            if arguments:
                program.inputs[node.name] = arguments[0]
            return node
        case ast.Name("get_attr" | "call_method" | "call_module" as op) if arguments:
            return program.graph.create_node(op, arguments[0], arguments[1:], keywords, name)
    return program.graph.create_node("call_function", _value(call.func, {}), arguments, keywords, name)


def _call_arguments(call: ast.Call, nodes: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    arguments = tuple(_value(each, nodes) for each in call.args)
    return arguments, {str(each.arg): _value(each.value, nodes) for each in call.keywords}


def _value(expression: ast.expr | None, nodes: Mapping[str, Any]) -> Any:
    match expression:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return -number
        case ast.Name(name):
            for known in (nodes, _MODULES, _BUILTINS):
                if name in known:
                    return known[name]
            raise ValueError(f"{name} is neither an earlier node nor a part of torch")
        case ast.Attribute(owner, name) if not name.startswith("__") or name[2:-2] in ("and", "or", "xor"):
            return getattr(_value(owner, {}), name)
        case ast.List(items):
            return [_value(each, nodes) for each in items]
        case ast.Tuple(items):
            return tuple(_value(each, nodes) for each in items)
        case ast.Dict(keys, values):
            return {_value(key, nodes): _value(each, nodes) for key, each in zip(keys, values, strict=True)}
        case ast.Call(function) if (maker := _value(function, {})) in _VALUE_MAKERS:
            arguments, keywords = _call_arguments(expression, nodes)
            return maker(*arguments, **keywords)
    raise ValueError(f"{ast.unparse(expression) if expression else '**'} cannot be an argument")
