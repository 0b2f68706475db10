"""Tasklets and copies as C."""

from contextlib import ExitStack

from anyorder.ir.c.expressions import translate
from anyorder.ir.c.memory import Context, CPort, port_of
from anyorder.ir.c.source import CVariable, Value
from anyorder.ir.code import Assign, Code, infer_floats, names_assigned, names_read, names_subscripted
from anyorder.ir.dtypes import DTYPES
from anyorder.ir.expr import Expr
from anyorder.ir.graph import Copy
from anyorder.ir.nodes import Edge, Tasklet, connections


class TaskletWriter:
    """Writes one tasklet: it loads the scalar inputs, runs the code, and stores the scalar outputs."""

    def __init__(self, context: Context, node: Tasklet) -> None:
        self.context, self.node = context, node
        #: Connectors whose memory is touched at the moment the code uses them.
        self.direct: dict[str, CPort] = {}
        self.inputs: dict[str, CPort] = {}
        self.outputs: list[tuple[str, CPort, bool]] = []
        self.variables: dict[str, CVariable] = {}
        self.assigned_flags: dict[str, CVariable] = {}
        arrays, used = names_subscripted(node.code), names_read(node.code) + names_assigned(node.code)
        for name, edge, reads in connections(node):
            port, dynamic = port_of(context, edge, reads, edge.memlet.subset), edge.memlet.dynamic
            if name in arrays or (name not in used and not port.subset.is_element) or (reads and dynamic):
                self.direct[name] = port
            elif reads:
                self.inputs[name] = port
            else:
                self.outputs.append((name, port, dynamic))

    def write(self) -> None:
        if self._is_one_store():
            self.direct |= self.inputs | {name: port for name, port, _ in self.outputs}
            self._statements(self.node.code)
            return
        with self.context.function.block():
            self._declare()
            if self.node.side_effects:
                self._log_effect()
            self._statements(self.node.code)
            for name, port, _ in self.outputs:
                flag = self.assigned_flags.get(name)
                if flag is not None:
                    self.context.write(f"if ({self.context.function.name(flag)})")
                port.store(self.context, self.context.value(self.variables[name])[0])

    def _is_one_store(self) -> bool:
        """Most tasklets are one assignment. Its reads precede its write anyway, so it needs no variables."""
        code = self.node.code
        if len(code) != 1 or not isinstance(code[0], Assign) or self.node.side_effects:
            return False
        target = code[0].target
        return [name for name, _, _ in self.outputs] == ([target.name] if target.op == "name" else [])

    def _declare(self) -> None:
        context, function = self.context, self.context.function
        for name, port in self.inputs.items():
            self.variables[name] = function.declare(port.dtype, port.element(context))
        dtypes = dict(self.node.locals) | {name: port.dtype for name, port, _ in self.outputs}
        typed = {name: context.symbols[name].dtype for name in self.node.free_names if name in context.symbols}
        typed |= {name: port.dtype for name, port in (self.inputs | self.direct).items()} | dtypes
        floats = infer_floats(self.node.code, {name: DTYPES[dtype].is_float for name, dtype in typed.items()})
        dtypes |= {name: "float64" if floats[name] else "int64" for name in floats if name not in typed}
        for name, dtype in dtypes.items():
            self.variables[name] = function.declare(dtype)
        for name, _, dynamic in self.outputs:
            if dynamic and name not in self.assigned_flags:
                self.assigned_flags[name] = function.declare("bool", "0")

    def _log_effect(self) -> None:
        labels = self.context.function.source.labels
        values = [self.context.value(self.variables[name]) for name in self.node.inputs if name in self.inputs]
        formats = "".join(" %.17e" if is_float else " %lld" for _, is_float in values)
        number = labels.setdefault(self.node.label, len(labels))
        arguments = "".join(f", {text}" for text, _ in values)
        self.context.write(f'count_effect(), dprintf(1, "effect {number}{formats}\\n"{arguments});')

    def _statements(self, code: Code) -> None:
        function = self.context.function
        for statement in code:
            if isinstance(statement, Assign):
                self._assign(statement.target, self._text(statement.value))
                continue
            with function.block(f"if ({self._text(statement.condition)})"):
                self._statements(statement.then)
            if statement.otherwise:
                with function.block("else"):
                    self._statements(statement.otherwise)

    def _assign(self, target: Expr, value: str) -> None:
        context, name = self.context, target.name
        if name in self.direct:
            self.direct[name].store(context, value, [self._text(index) for index in target.args])
            return
        context.write(f"{context.function.name(self.variables[name])} = {value};")
        if name in self.assigned_flags:
            context.write(f"{context.function.name(self.assigned_flags[name])} = 1;")

    def _text(self, expr: Expr) -> str:
        return translate(expr, self._read)[0]

    def _read(self, expr: Expr) -> Value:
        if expr.name in self.direct:
            return self.direct[expr.name].load(self.context, [self._text(index) for index in expr.args])
        variable = self.variables.get(expr.name)
        return self.context.symbol(expr) if variable is None else self.context.value(variable)


def _sizes(port: CPort) -> list[Expr]:
    return [span.size for span in port.subset if not span.is_index]


def _size_text(context: Context, size: Expr) -> str:
    return context.text(size) if (size.integer or 0) > 0 else f"max({context.text(size)}, 0)"


def _unravelled(context: Context, port: CPort, counter: str) -> list[str]:
    """The positions of the element that comes at `counter` in row-major order."""
    positions, outer = [], counter
    for size in reversed(_sizes(port)[1:]):
        positions.append(f"({outer} % {context.text(size)})")
        outer = f"({outer} / {context.text(size)})"
    return [outer, *reversed(positions)] if _sizes(port) else []


def write_copy(context: Context, edge: Edge, copy: Copy) -> None:
    src, dst = port_of(context, edge, True, copy.src_subset), port_of(context, edge, False, copy.dst_subset)
    function = context.function
    with ExitStack() as loops:
        if _sizes(src) == _sizes(dst):
            reads = writes = [loops.enter_context(function.counting(context.text(size))) for size in _sizes(src)]
        else:
            total = " * ".join(_size_text(context, size) for size in _sizes(src)) or "1"
            counter = loops.enter_context(function.counting(total))
            reads, writes = _unravelled(context, src, counter), _unravelled(context, dst, counter)
        dst.store(context, src.load(context, reads)[0], writes)
