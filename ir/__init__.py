"""A small stateful dataflow IR: its graphs, editor, text format, validator, interpreter and cutouts."""

from anyorder.ir.algebra import Facts, difference, linear, maximum, minimum, product, proves_le, proves_lt, simplify
from anyorder.ir.builder import Builder, free_connector
from anyorder.ir.code import Assign, Code, If, code_lines
from anyorder.ir.cutouts import Cutout, Sample, cutout
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.editor import Change, Editor
from anyorder.ir.errors import ExecutionError, IRError, ParseError, ValidationError
from anyorder.ir.expr import ONE, TRUE, ZERO, Expr, binary, call, const, symbol, unary
from anyorder.ir.formats.data import from_data, to_data
from anyorder.ir.formats.parser import load, parse
from anyorder.ir.formats.printer import to_text
from anyorder.ir.formats.syntax import as_expr, parse_code, parse_expr
from anyorder.ir.graph import Graph, State, Transition
from anyorder.ir.inputs import Inputs, make_inputs
from anyorder.ir.interpreter import interpret
from anyorder.ir.memory import EMPTY, WCR_KINDS, Container, Memlet, container, memlet
from anyorder.ir.nodes import VIEWS, Access, Edge, MapEntry, MapExit, Nested, Node, Tasklet
from anyorder.ir.picture import comparison_svg, to_svg
from anyorder.ir.presentation import present
from anyorder.ir.results import Result, first_difference
from anyorder.ir.subsets import Range, Subset, parse_subset
from anyorder.ir.symbols import facts_at, free_symbols, lifetime_of
from anyorder.ir.trace import Step, Trace
from anyorder.ir.validation import validate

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
    "Cutout",
    "Edge",
    "Editor",
    "ExecutionError",
    "Expr",
    "Facts",
    "Graph",
    "IRError",
    "If",
    "Inputs",
    "MapEntry",
    "MapExit",
    "Memlet",
    "Nested",
    "Node",
    "ParseError",
    "Range",
    "Result",
    "Sample",
    "State",
    "Step",
    "Subset",
    "Tasklet",
    "Trace",
    "Transition",
    "ValidationError",
    "as_expr",
    "binary",
    "call",
    "code_lines",
    "comparison_svg",
    "const",
    "container",
    "cutout",
    "difference",
    "facts_at",
    "first_difference",
    "free_connector",
    "free_symbols",
    "from_data",
    "interpret",
    "lifetime_of",
    "linear",
    "load",
    "make_inputs",
    "maximum",
    "memlet",
    "minimum",
    "parse",
    "parse_code",
    "parse_expr",
    "parse_subset",
    "present",
    "product",
    "proves_le",
    "proves_lt",
    "simplify",
    "symbol",
    "to_data",
    "to_svg",
    "to_text",
    "unary",
    "validate",
]
