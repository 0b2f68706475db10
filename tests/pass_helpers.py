"""Short ways to write a program for a pass, and to judge what the pass made of it."""

import re

from anyorder.ir import (
    Builder,
    ExecutionError,
    ValidationError,
    first_difference,
    interpret,
    make_inputs,
    memlet,
    validate,
)
from anyorder.passes import Driver, Registry

_ACCESS = re.compile(r"([A-Z]\w*)\[([^\]]*)\]")
_STATEMENT = re.compile(r"(?:for (\w+) in (\S+): )?(?:if (.*?): )?(.*?) (=|\+=|<-|<\+|views) (.*)")


class Sketch(Builder):
    """A, B, C and D are arguments, and T and U transients, all of four float64, unless declared otherwise.

    A statement reads the access node that its state wrote last, and writes a new one:

        B[0] = A[0] + 1                  a tasklet; += makes it a WCR, and `print` as the target a side effect
        for i in 0:4: if A[i] > 0: ...   in a map, and only sometimes
        B[0:4] <- A[0:4]                 a copy; <+ makes it a WCR
        V[0:4] views A[0:4]              a view to read
    """

    def __init__(self, **declared):
        super().__init__(symbols=["k", "m"])
        self.declared = declared
        self.latest = {}

    def declare(self, name):
        if name not in self.program.containers:
            options = {"shape": [4], "transient": name in "TU", "view": name == "V"} | self.declared.get(name, {})
            self.array(name, **options)

    def read(self, state, name):
        self.declare(name)
        if (state, name) not in self.latest:
            self.latest[state, name] = self.add_access(state, name)
        return self.latest[state, name]

    def write(self, state, name):
        self.latest.pop((state, name), None)
        return self.read(state, name)

    def block(self, *statements, after=None, **assignments):
        state = self.state()
        if after is not None:
            self.add_transition(after, state, assignments=assignments)
        for statement in statements:
            self.do(state, statement)
        return state

    def chain(self, *blocks):
        state = None
        for statements in blocks:
            state = self.block(*statements.split("; "), after=state)
        return self

    def counted(self, *statements, before=(), after=(), start=0, stop=3):
        """A loop over k. Returns its guard and its body."""
        first, body = self.block(*before), self.block(*statements)
        return self.loop(first, body, body, self.block(*after), "k", start, stop), body

    def do(self, state, statement):
        param, span, condition, target, operator, value = _STATEMENT.fullmatch(statement).groups()
        wcr = "sum" if "+" in operator else None
        if operator in ("<-", "<+", "views"):
            (name, subset), source = _ACCESS.fullmatch(target).groups(), self.read(state, value[0])
            connector = "views" if operator == "views" else None
            data = memlet(f"{value} -> [{subset}]", wcr=wcr)
            return self.add_edge(source, None, self.write(state, name), connector, data)
        code = f"if {condition}:\n    y = {value}" if condition else f"y = {value}"
        inputs = {}
        for number, found in enumerate(_ACCESS.finditer(code)):
            inputs[f"x{number}"] = self.read(state, found[1]), found[0]
        connectors = iter(inputs)
        code = _ACCESS.sub(lambda _: next(connectors), code)
        outputs = {}
        if target != "print":
            outputs["y"] = self.write(state, target[0]), memlet(target, wcr=wcr, dynamic=bool(condition))
        tasklet = self.compute(state, code, inputs, outputs, {param: span} if param else None)
        return self.update_node(tasklet, side_effects=target == "print", label="print" if target == "print" else "")

    def call(self, state, inner, inputs, outputs, scope=(), **mapping):
        """Nest another sketch. Its arguments are given as {inner name: outer memlet}."""
        node = self.add_nested(state, inner.program, inputs, outputs, mapping)
        for name, data in inputs.items():
            self.path([self.read(state, str(data)[0]), *scope[:1], node], data, dst_conn=name)
        for name, data in outputs.items():
            self.path([node, *scope[1:], self.write(state, str(data)[0])], data, src_conn=name)
        return node


def run(program, *names, plants=()):
    """A transformed copy, the names of the passes that applied, and the driver."""
    result, registry = program.copy(), Registry(plants)
    driver = Driver(result)
    return result, [each.pass_name for name in names for each in driver.run(registry[name])], driver


def fault(original, result, summaries=True, seed=0):
    """What is wrong with a transformed program, or None. The original must be sound."""
    validate(original)
    inputs = make_inputs(original, seed)
    expected = interpret(original, inputs, summaries=True)
    try:
        validate(result)
        difference = first_difference(expected, interpret(result, inputs, budget=50_000, summaries=summaries))
    except ValidationError as error:
        return f"invalid: {error}"
    except ExecutionError as error:
        return f"{error.kind}: {error}"
    return difference and f"wrong: {difference}"
