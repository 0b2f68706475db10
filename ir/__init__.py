"""A small stateful dataflow IR: its graphs, editor, text format, validator, interpreter and cutouts."""

from anyorder.ir.algebra import Facts, difference, linear, maximum, minimum, product, proves_le, proves_lt, simplify
from anyorder.ir.builder import Builder, free_connector
from anyorder.ir.code import Assign, Code, If, code_lines
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.editor import Change, Editor
from anyorder.ir.errors import ExecutionError, IRError, ParseError, ValidationError
from anyorder.ir.expr import ONE, TRUE, ZERO, Expr, binary, call, const, symbol, unary
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.memory import EMPTY, WCR_KINDS, Container, Memlet, container, memlet
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.presentation import present
from anyorder.ir.subsets import Range, Subset, parse_subset
from anyorder.ir.syntax import as_expr, parse_code, parse_expr

__all__ = [
    "DTYPES",
    "EMPTY",
    "ONE",
    "TRUE",
    "VIEWS",
    "WCR_KINDS",
    "ZERO",
    "Access",
    "Assign",
    "Builder",
    "Change",
    "Code",
    "Container",
    "Edge",
    "Editor",
    "ExecutionError",
    "Expr",
    "Facts",
    "Graph",
    "IRError",
    "If",
    "MapEntry",
    "MapExit",
    "Memlet",
    "Nested",
    "Node",
    "ParseError",
    "Range",
    "State",
    "Subset",
    "Tasklet",
    "Transition",
    "ValidationError",
    "as_expr",
    "binary",
    "call",
    "code_lines",
    "const",
    "container",
    "difference",
    "free_connector",
    "linear",
    "maximum",
    "memlet",
    "minimum",
    "parse_code",
    "parse_expr",
    "parse_subset",
    "present",
    "product",
    "proves_le",
    "proves_lt",
    "simplify",
    "symbol",
    "unary",
]
