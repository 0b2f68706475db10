"""Tasklets, and code whose result depends on every operand and on which operand is which."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from anyorder.fuzz.generate.affine import Shape, most_elements, squeezed, value_of
from anyorder.fuzz.generate.features import Feature
from anyorder.fuzz.generate.windows import point_in, position
from anyorder.fuzz.generate.workspace import Part, Port, Space
from anyorder.ir import DTYPES, ONE, Tasklet

_MAX_UNROLLED = 6  # A tasklet has no loops, so each element costs a line. This is enough for a 2x3 array.
_WEIGHTS = (1, 3, 5, 7, 2, 11)  # No two share a factor, so swapped operands rarely give the same sum.
_MODULUS = 97  # The largest prime below INPUT_BOUND, so a remainder never raises the largest value.
_SUM_MODULI = (13, 3)  # Terms of a WCR sum add up, so they are smaller: the first for which there is headroom.


class Operand(NamedTuple):
    """A value that a tasklet has read, as code."""

    text: str
    is_float: bool = False

    @property
    def integer(self) -> str:
        return f"int64({self.text})" if self.is_float else self.text


def can_write(space: Space, target: Part) -> bool:
    """Whether a tasklet can write this target, which has no loop to do it with."""
    return target.is_point or not target.must_fill or can_unroll(space, target.shape)


def can_unroll(space: Space, shape: Shape) -> bool:
    is_fixed = not any(size.terms for size in shape)
    return space.has(Feature.ARRAY_CONNECTOR) and is_fixed and most_elements(shape) <= _MAX_UNROLLED


def within(value: str, count: str) -> str:
    """An index below `count` from any integer. It is the same whichever sign `%` gives for a negative one."""
    return f"({value} % {count} + {count}) % {count}"


class _Writer:
    """The connectors and the lines of one tasklet."""

    def __init__(self, space: Space) -> None:
        self.space, self.chooser = space, space.chooser
        self.inputs: list[tuple[str, Port, bool]] = []
        self.outputs: list[tuple[str, Port, bool]] = []
        self.operands: list[Operand] = []
        self.lines: list[str] = []

    def read(self, source: Port, may_stay_array: bool = True) -> None:
        space = self.space
        if may_stay_array and not source.is_point:
            if space.wants(Feature.INDIRECT, 0.6):
                return self._read_array(source, indirect=True)
            if space.wants(Feature.ARRAY_CONNECTOR, 0.5):
                return self._read_array(source, indirect=False)
        self._read_point(source)
        if not source.is_point and len(self.inputs) < 4 and space.departs():
            self._read_point(source)

    def _read_point(self, source: Port) -> None:
        name = f"x{len(self.inputs)}"
        self.inputs.append((name, replace(source, window=point_in(self.space, source.window)), False))
        self.operands.append(Operand(name, DTYPES[source.array.dtype].is_float))

    def _read_array(self, source: Port, indirect: bool) -> None:
        if indirect and not self.operands:
            self._read_point(source)
        name = f"x{len(self.inputs)}"
        self.inputs.append((name, source, indirect))
        for _ in range(1 if indirect else 2):
            element = f"{name}[{self._index(source, indirect)}]"
            self.operands.append(Operand(element, DTYPES[source.array.dtype].is_float))

    def _index(self, port: Port, indirect: bool) -> str:
        space, counts = self.space, squeezed(port.shape)
        if not indirect:
            return ", ".join(space.text(position(space, count)) for count in counts)
        plain = [operand for operand in self.operands if "[" not in operand.text]
        keys = [self.chooser.pick(plain).integer if plain else f"({self._mix()})" for _ in counts]
        return ", ".join(within(key, f"({space.text(count)})") for key, count in zip(keys, counts, strict=True))

    def write(self, target: Port) -> None:
        space, name = self.space, f"y{len(self.outputs)}"
        shape = squeezed(target.shape)
        indirect = bool(shape) and not target.must_fill and space.wants(Feature.INDIRECT, 0.8)
        if shape and not indirect and not target.must_fill:
            target, shape = replace(target, window=point_in(space, target.window)), ()
        self.outputs.append((name, target, indirect))
        if indirect:
            self.lines.append(f"{name}[{self._index(target, indirect=True)}] = {self._value(target)}")
        elif shape:
            mixed = f"t{len(self.outputs)}"
            self.lines.append(f"{mixed} = {self._mix()}")
            for number, index in enumerate(product(*(range(size.constant) for size in shape))):
                self.lines.append(f"{name}[{', '.join(map(str, index))}] = ({mixed} + {7 * number}) % {_MODULUS}")
        elif target.dynamic:
            self.lines.append(f"if ({self._mix()}) % 2 == 0:\n    {name} = {self._value(target)}")
        else:
            self.lines.append(f"{name} = {self._value(target)}")

    def _mix(self) -> str:
        """An integer in which each operand has its own weight."""
        space, terms = self.space, [operand.integer for operand in self.operands]
        if len(terms) > 1 and self.chooser.chance(0.15):
            terms[0] = f"({terms[0]} % 7) * {terms[1]} + {terms[0]}"
        for variable in space.live[-3:]:
            if self.chooser.chance(0.3 if self.operands and variable.role == "counter" else 0.7):
                terms.append(f"({space.text(value_of(variable))})")
        if space.wants(Feature.SYMBOLIC_SHAPE, 0.1):
            terms.append(f"({space.text(self.chooser.pick(space.shared.sizes))})")
        first = self.chooser.between(0, 3)
        weights = [_WEIGHTS[(first + number) % len(_WEIGHTS)] for number in range(len(terms))]
        weighted = [term if weight == 1 else f"{weight} * {term}" for weight, term in zip(weights, terms, strict=True)]
        # Two tasklets with the same operands must still differ, or swapping them would not show.
        return " + ".join([*weighted, str(1 + (space.spent + len(self.lines)) % 50)])

    def _value(self, target: Port) -> str:
        space, headroom = self.space, self.space.shared.headroom
        runs = space.repeats * space.lanes
        if target.wcr == "product":
            return f"{2 if headroom.multiply(2, runs) else 1} if ({self._mix()}) % 3 == 0 else -1"
        if target.wcr == "sum":
            modulus = next((modulus for modulus in _SUM_MODULI if headroom.add(modulus * runs)), 1)
            return f"({self._mix()}) % {modulus}"
        plain = None if self.chooser.chance(0.6) else self._plain_value()
        if plain is None and len(self.operands) > 1 and self.chooser.chance(0.1):
            first, second = (operand.integer for operand in self.operands[:2])
            return f"({self._mix()} + {self.chooser.pick(('min', 'max'))}({first}, {second})) % {_MODULUS}"
        if plain:
            return plain
        whole = f"({self._mix()}) % {_MODULUS}"
        return f"{whole} * 0.5" if space.wants(Feature.FRACTIONS, 0.7) else whole

    def _plain_value(self) -> str | None:
        """Arithmetic as people write it, which is what pattern rewrites look for. None if it could grow too far."""
        headroom, repeats = self.space.shared.headroom, self.space.repeats
        names = [operand.text for operand in self.operands]
        if len(names) == 1:
            amount = self.chooser.pick((1, 0, 2, 3))
            return (f"{names[0]} + {amount}" if amount else names[0]) if headroom.add(amount * repeats) else None
        if len(names) == 2 and headroom.multiply(2, repeats):
            return f"{names[0]} {self.chooser.pick('+-')} {names[1]}"
        return None


def add_tasklet(space: Space, sources: Sequence[Port], targets: Sequence[Port], effect: bool = False) -> Tasklet:
    writer, editor = _Writer(space), space.editor
    for target in targets:
        if target.old:
            # A scalar is read before anything is written, where an array connector would alias the output.
            writer.read(target.old, may_stay_array=False)
    for source in sorted(sources, key=lambda port: not port.is_point):
        writer.read(source, may_stay_array=not effect)
    for target in targets:
        writer.write(target)
    inputs, outputs = ([name for name, _, _ in ports] for ports in (writer.inputs, writer.outputs))
    label = f"log{space.spent}" if effect else ""
    code = "\n".join(writer.lines) or "pass"
    tasklet = editor.add_tasklet(space.state, inputs, outputs, code, label=label, side_effects=effect)
    for name, port, indirect in writer.inputs + writer.outputs:
        memlet = replace(space.memlet(port), volume=ONE if indirect else None)
        if name in inputs:
            editor.add_edge(port.node, port.connector, tasklet, name, memlet)
        else:
            editor.add_edge(tasklet, name, port.node, port.connector, memlet)
    return tasklet
