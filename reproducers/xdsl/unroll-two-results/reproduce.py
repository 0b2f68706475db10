"""Exits 1 while the defect is there, 0 once it is gone, and 2 if it cannot run."""

from __future__ import annotations

import importlib
import signal
import sys
import traceback

try:
    from xdsl.context import Context
    from xdsl.ir import Block, Operation, SSAValue, Use
    from xdsl.parser import Parser
    from xdsl.passes import ModulePass
    from xdsl.universe import Universe
    from xdsl.utils.arg_spec import ArgSpec
    from xdsl.utils.exceptions import DiagnosticException
    from typing import Any, NamedTuple
    import enum
    import functools
    import hashlib
    import itertools
    import math
    from collections.abc import Callable, Sequence, Iterator, Iterable
    from dataclasses import dataclass, replace
    from xdsl.dialects.builtin import DYNAMIC_INDEX, AnyFloat, IndexType, IntegerType, StridedLayoutAttr, DenseIntOrFPElementsAttr, Float32Type, Float64Type
    import copy
    from xdsl.traits import MemoryEffectKind, get_effects, SymbolTable, is_side_effect_free
    import operator
    import struct
    import contextlib
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

PASS, OPTIONS, KIND = 'stencil-unroll', {'unroll_factor': (2,)}, 'wrong'
PROGRAM = r'''
builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %x: f64, %y: f64) {
    %first, %second = stencil.apply(%a = %x : f64, %b = %y : f64) -> (!stencil.temp<[0,8]xf64>, !stencil.temp<[0,8]xf64>) {
      stencil.return %a, %b : f64, f64
    }
    stencil.store %first to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
'''


def load_pass():
    if ":" in PASS:
        module, _, name = PASS.partition(":")
        sys.path.append(".")
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    else:
        found = Universe.get_multiverse().all_passes[PASS]()
    if isinstance(found, type):
        found = found.from_spec(ArgSpec(found.name, OPTIONS))
    return found.apply if isinstance(found, ModulePass) else lambda context, module: found(module, **{'unroll_factor': 2})


def load_program():
    context = Context(allow_unregistered=True)
    for name, load in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, load)
    module = Parser(context, PROGRAM).parse_module()
    module.verify()
    return context, module


def time_out(*_):
    raise TimeoutError("the pass has not ended after 10 seconds")


def main():
    signal.signal(signal.SIGALRM, time_out)
    apply, outputs = load_pass(), []
    # Sets of these are ordered by address. Scrambled, the addresses of several copies show more of those orders.
    for owner in (Block, Operation, SSAValue, Use):
        owner.__hash__ = lambda self: hash(str(id(self)))
    for context, module in [load_program() for _ in range(20)]:
        expected = Behaviour(module, 1772992144)
        try:
            signal.alarm(10)
            apply(context, module)
        except Exception as error:
            print("the pass raises", type(error).__name__, error)
            return 0 if KIND != "crash" and isinstance(error, DiagnosticException) else 1
        finally:
            signal.alarm(0)
        try:
            module.verify()
            check_dominance(module)
        except Exception as error:
            print(f"{module}\nthe output is invalid: {error}")
            return 1
        if difference := expected.difference(module):
            print(f"{module}\nthe output computes something else: {difference}")
            return 1
        outputs.append(str(module))
    if KIND == "divergent" and len(set(outputs)) > 1:
        print("the pass gives several outputs:", *sorted(set(outputs))[:2], sep="\n")
        return 1
    print("the defect does not show")
    return 0


# The rest judges the output. It is the same for every defect of this kind.


GRAPH_DIALECTS = ("equivalence.", "eqsat.", "hw.", "builtin.unregistered")
"""In the regions of these, and beside an e-class, a value may be used before its definition on purpose."""


class DominanceError(Exception):
    """A value is used where its definition may not have run."""

    def __init__(self, message: str, user: Any, value: Any) -> None:
        super().__init__(message)
        self.user, self.value = user, value


def check_dominance(op: Any, visible: set[Any] | None = None) -> None:
    """`visible` holds the values that `op` may use."""
    visible = set() if visible is None else visible
    for value in op.operands:
        if value not in visible and not is_global_in_csl(value, op):
            maker = getattr(value.owner, "name", "a block")
            is_attached = op.get_toplevel_object().is_ancestor(value.owner)
            fault = "whose definition does not dominate it" if is_attached else "which is no longer in the module"
            raise DominanceError(f"{op.name} uses %{value.name_hint or '_'} of {maker}, {fault}", op, value)
    for region in op.regions:
        blocks = list(region.blocks)
        defined = {block: [*block.args, *(each for inner in block.ops for each in inner.results)] for block in blocks}
        is_graph = op.name.startswith(GRAPH_DIALECTS) or any(
            inner.name.startswith(GRAPH_DIALECTS[:2]) for block in blocks for inner in block.ops
        )
        strict_dominators = {} if is_graph else dominators_of(blocks)
        for block in blocks:
            # Code that is never reached may use any value of its region.
            given = [*block.args, *(each for above in strict_dominators.get(block, blocks) for each in defined[above])]
            visible.update(given)
            for inner in block.ops:
                check_dominance(inner, visible)
                visible.update(inner.results)
            visible.difference_update(given, defined[block])


def is_global_in_csl(value: Any, user: Any) -> bool:
    """A CSL callback uses the buffers of the function that set it up, until a later pass hoists them."""
    function = user
    while function is not None and function.name not in ("csl.func", "csl.task"):
        function = function.parent_op()
    is_outside = function is not None and not function.is_ancestor(value.owner)
    return is_outside and user.get_toplevel_object().is_ancestor(value.owner)


def dominators_of(blocks: list[Any]) -> dict[Any, set[Any]]:
    """For each block that the first one leads to, the others that lie on every path to it."""
    dominators: dict[Any, set[Any]] = {block: set() for block in blocks[:1]}
    waiting = blocks[:1]
    while waiting:
        block = waiting.pop()
        for successor in block.last_op.successors if block.last_op else ():
            on_this_path = dominators[block] | {block}
            narrowed = dominators.get(successor, on_this_path) & on_this_path
            if narrowed != dominators.get(successor):
                dominators[successor] = narrowed
                waiting.append(successor)
    return dominators


Index = tuple[int, ...]
MOST_UNSAMPLED = 16
"""Of a larger array or parallel loop, only a sample is looked at."""


class NotRunnable(Exception):
    """The interpreter cannot say what this program computes, or its behaviour is undefined for these inputs."""


class Missing(enum.Enum):
    """In the place of a number. Whatever is computed from it is missing too."""

    UNDEFINED = "undefined"
    """As after reading memory that was never written. A pass may put anything in its place."""
    SKIPPED = "skipped"
    """It lies outside the sample of a parallel loop."""


@dataclass(frozen=True)
class Symbol:
    """The result of an operation that has no semantics here. Equal symbols are equal values; unequal ones may be."""

    term: int


def digest(*parts: object) -> int:
    """Unlike `hash`, it is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def sample(shape: Sequence[int]) -> list[Index]:
    """All indices of a small shape. Of a large one: the first, the last, and two that differ from axis to axis."""
    if math.prod(shape) <= MOST_UNSAMPLED:
        return list(itertools.product(*map(range, shape)))
    axes = [(0, (axis + 1) % size, (size // 2 + axis) % size, size - 1) for axis, size in enumerate(shape)]
    return list(dict.fromkeys(zip(*axes, strict=True)))


def dense_strides(shape: Sequence[int]) -> Index:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Storage:
    """Elements by address: those that were stored one by one, over a function that gives all the others."""

    def __init__(self, others: Callable[[int], Any], element_type: Any = None) -> None:
        self.others, self.element_type = others, element_type
        self.stored: dict[int, Any] = {}
        self.written: dict[int, None] = {}
        """Every address that was stored to, and a sample of those that were filled. These are worth comparing."""

    def read(self, address: int) -> Any:
        return self.stored[address] if address in self.stored else self.others(address)

    def write(self, address: int, value: Any) -> None:
        self.stored[address], self.written[address] = value, None

    def copy(self) -> Storage:
        made = Storage(self.others, self.element_type)
        made.stored, made.written = dict(self.stored), dict(self.written)
        return made


@dataclass(frozen=True)
class NdArray:
    """A strided view of a storage: a memref or a field, or a tensor or vector if nothing writes to that storage."""

    storage: Storage
    shape: Index
    strides: Index
    offset: int = 0

    @staticmethod
    def of(shape: Sequence[int], element: Callable[[Index], Any], element_type: Any = None) -> NdArray:
        made = NdArray(Storage(lambda _: Missing.UNDEFINED, element_type), tuple(shape), dense_strides(shape))
        made.fill(element)
        return made

    def holds(self, index: Sequence[int]) -> bool:
        return all(0 <= position < size for position, size in zip(index, self.shape, strict=True))

    def address(self, index: Sequence[int]) -> int:
        return self.offset + sum(position * stride for position, stride in zip(index, self.strides, strict=True))

    def index_at(self, address: int) -> Index | None:
        index, rest = [0] * len(self.shape), address - self.offset
        for axis in self._axes_by_stride:
            index[axis], rest = divmod(rest, self.strides[axis])
        return tuple(index) if rest == 0 and self.holds(index) else None

    @functools.cached_property
    def _axes_by_stride(self) -> list[int]:
        axes = sorted((axis for axis, size in enumerate(self.shape) if size > 1), key=self.strides.__getitem__)
        reach = 0
        for axis in axes:
            if self.strides[axis] <= reach:  # Its elements overlap, or run backwards.
                raise NotRunnable
            reach += self.strides[axis] * (self.shape[axis] - 1)
        return axes[::-1]

    def __getitem__(self, index: Sequence[int]) -> Any:
        return self.storage.read(self.address(index)) if self.holds(index) else Missing.UNDEFINED

    def fill(self, element: Callable[[Index], Any]) -> None:
        """`element` is called later, and only for those that are read. So it must not depend on what may change."""
        before = self.storage.copy()

        @functools.cache
        def read(address: int) -> Any:
            index = self.index_at(address)
            return before.read(address) if index is None else element(index)

        self.storage.others, self.storage.stored = read, {}
        self.storage.written.update(dict.fromkeys(map(self.address, sample(self.shape))))

    def copy(self) -> NdArray:
        return replace(self, storage=self.storage.copy())

    def part(self, offsets: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> NdArray:
        strides = tuple(stride * step for stride, step in zip(self.strides, steps, strict=True))
        return NdArray(self.storage, tuple(sizes), strides, self.address(offsets))


@dataclass(frozen=True)
class Pointer:
    """`offset` is in bytes."""

    storage: Storage
    offset: int


@dataclass(frozen=True)
class Temp:
    """A `!stencil.temp`, whose indices may be negative, and whose bounds may not be known yet."""

    element: Callable[[Index], Any]


BUFFER_TYPES = ("memref", "stencil.field")
TENSOR_TYPES = ("tensor", "vector")
INDEX_RANGES = (range(4), range(1, 6), range(2), range(1, 3))
"""By the set of inputs. Subscripts need small numbers to be in bounds, and loops need larger ones to run."""
DYNAMIC_SIZE, POINTED_ELEMENTS = 4, 1024


class Effect(NamedTuple):
    """An operation that the outside takes part in, with its operands as they were then."""

    name: str
    types: Sequence[Any]
    values: Sequence[Any]
    is_understood: bool = True
    """If not, a pass may know a way to do the same with other operations or operands."""


class Surroundings:
    """Runs with equal `seed` and `number` get equal inputs, whatever the order in which they ask for them."""

    def __init__(self, seed: int, number: int, most_steps: int, original: Surroundings | None = None) -> None:
        self.seed, self.number, self.steps_left, self.original = seed, number, most_steps, original
        self.effects: list[Effect] = []
        self.buffers: dict[str, NdArray] = {}
        """The memory that the outside can still read when the run is over."""
        self.inputs: dict[str, tuple[Any, Sequence[int]]] = {}
        """The type and shape of each."""

    def observe(self, name: str, types: Sequence[Any], values: Sequence[Any], is_understood: bool = True) -> None:
        self.effects.append(Effect(name, types, list(map(as_it_is_now, types, values)), is_understood))

    def make_up(self, name: str, value: Any) -> Any:
        """An input for an SSA value. A pass's output gets those of the original, if it can take them."""
        kind, shape = self.inputs[name] = value.type, shape_for(value)
        if self.original is not None and name in self.original.inputs:
            kind, shape = self.original.inputs[name]
            if not are_alike(kind, value.type):
                raise NotRunnable
        if kind.name == "ptr_xdsl.ptr":
            storage = Storage(lambda address: self.number_for(IntegerType(32), (name, address)))
            self.buffers[name] = NdArray(storage, (2 * POINTED_ELEMENTS,), (1,), -POINTED_ELEMENTS)
            return Pointer(storage, 0)
        if kind.name == "stencil.temp":
            return Temp(lambda index: self.element_for(kind.element_type, (name, index)))
        if kind.name not in BUFFER_TYPES + TENSOR_TYPES:
            return self.number_for(kind, name)
        storage = Storage(lambda address: self.element_for(kind.element_type, (name, address)), kind.element_type)
        made = laid_out(storage, kind, shape)
        if kind.name in BUFFER_TYPES:
            self.buffers[name] = made
        return made

    def element_for(self, kind: Any, key: object) -> Any:
        if kind.name in TENSOR_TYPES:
            return NdArray.of(kind.get_shape(), lambda index: self.number_for(kind.element_type, (key, index)))
        return self.number_for(kind, key)

    def number_for(self, kind: Any, key: object) -> Any:
        """Small, so that loops end soon and sums of floats are exact."""
        if isinstance(kind, IntegerType) and kind.bitwidth < 4:
            # Sets of inputs come in pairs with opposite conditions, so that both sides of a branch are run.
            return -((digest(self.seed, self.number // 2, key) + self.number) % 2)
        chance = digest(self.seed, self.number, key)
        if isinstance(kind, IndexType):
            choices = INDEX_RANGES[self.number % len(INDEX_RANGES)]
            return choices[chance % len(choices)]
        if isinstance(kind, IntegerType):
            return chance % 11 - 3
        return (chance % 97 - 32) / 8 if isinstance(kind, AnyFloat) else Symbol(chance)


def shape_for(value: Any) -> Sequence[int]:
    """Sizes that its type leaves open are those that it is cast to, if it is."""
    if value.type.name not in BUFFER_TYPES + TENSOR_TYPES:
        return ()
    casts = [use.operation.results[0] for use in value.uses if use.operation.name in ("memref.cast", "stencil.cast")]
    shapes = [each.type.get_shape() for each in (value, *casts)]
    return [size if size >= 0 else DYNAMIC_SIZE for size in map(max, zip(*shapes, strict=True))]


def laid_out(storage: Storage, kind: Any, shape: Sequence[int]) -> NdArray:
    layout, strides = getattr(kind, "layout", None), dense_strides(shape)
    if isinstance(layout, StridedLayoutAttr):
        strides = tuple(dense if own is None else own for own, dense in zip(layout.get_strides(), strides, strict=True))
        return NdArray(storage, tuple(shape), strides, layout.get_offset() or 0)
    if (layout is not None and layout.name != "none") or DYNAMIC_INDEX in shape:
        raise NotRunnable
    return NdArray(storage, tuple(shape), strides)


def are_alike(old: Any, new: Any) -> bool:
    """Whether a value of one type can stand for one of the other, as a memref does for a field."""
    if old.name in BUFFER_TYPES and new.name in BUFFER_TYPES and old.name != new.name:
        old_shape, new_shape = ([max(size, -1) for size in each.get_shape()] for each in (old, new))
        return bool(old_shape == new_shape and old.element_type == new.element_type)
    return bool(old == new)


def as_it_is_now(kind: Any, value: Any) -> Any:
    if isinstance(value, Temp):
        corner = tuple(kind.bounds.lb)
        return NdArray.of(kind.get_shape(), lambda index: value.element(shifted(index, corner)))
    if isinstance(value, Pointer):
        raise NotRunnable
    return value.copy() if isinstance(value, NdArray) else value


def shifted(index: Sequence[int], by: Sequence[int], times: int = 1) -> tuple[int, ...]:
    return tuple(position + times * distance for position, distance in zip(index, by, strict=True))


Semantics = Callable[["Machine", Any, list[Any]], Any]
"""From an operation and the values of its operands to its results, or to a `Jump`."""

SEMANTICS: dict[str, Semantics] = {}
"""By the name of the operation."""


def semantics(*names: str) -> Callable[[Semantics], Semantics]:
    def register(function: Semantics) -> Semantics:
        SEMANTICS.update(dict.fromkeys(names, function))
        return function

    return register


class Jump(NamedTuple):
    """To a block with these arguments, or out of the region with these results if `block` is None."""

    block: Any
    values: Sequence[Any]


class Machine:
    """One run of a function.

    The *other reading* rounds floats to single precision, and runs parallel loops backwards. A program that gives other
    results in it has more than one right answer.
    """

    def __init__(self, surroundings: Surroundings, is_other_reading: bool = False) -> None:
        self.surroundings, self.is_other_reading = surroundings, is_other_reading
        self.is_original = surroundings.original is None
        self.values: dict[Any, Any] = {}
        self.globals: dict[Any, NdArray] = {}
        self.point: Index = ()
        """Where the innermost stencil or structured operation is."""

    def fork(self) -> Machine:
        """With the SSA values as they are now, whatever a loop or a recursive call does to them later."""
        made = copy.copy(self)
        made.values = dict(self.values)
        return made

    def run_region(self, region: Any, arguments: Sequence[Any] = ()) -> Sequence[Any]:
        jump = Jump(region.first_block, arguments)
        while jump.block is not None:
            jump = self._run_block(*jump)
        return jump.values

    def _run_block(self, block: Any, arguments: Sequence[Any]) -> Jump:
        values, surroundings = self.values, self.surroundings
        values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            surroundings.steps_left -= 1
            if surroundings.steps_left < 0:
                raise NotRunnable
            results = SEMANTICS.get(op.name, run_unknown)(self, op, [values[each] for each in op.operands])
            if isinstance(results, Jump):
                return results
            values.update(zip(op.results, results, strict=True))
        return Jump(None, ())

    def parallel_points(self, shape: Sequence[int], written: Sequence[NdArray]) -> Iterator[Index]:
        """The iterations to run. If they are only a sample, the rest of what the loop may write counts as skipped."""
        points, effects = sample(shape), len(self.surroundings.effects)
        is_sample = math.prod(shape) > MOST_UNSAMPLED
        for array in written if is_sample else ():
            array.fill(array.copy().__getitem__)  # From here on, `stored` holds only what the loop stores.
        yield from reversed(points) if self.is_other_reading else points
        if len(self.surroundings.effects) > effects:  # They may come in any order.
            raise NotRunnable
        for array in written if is_sample else ():
            stored = array.storage.stored
            array.fill(lambda _: Missing.SKIPPED)
            array.storage.stored = stored

    def call_outside(self, name: str, op: Any, operands: Sequence[Any]) -> list[Any]:
        """For an operation that no pass can know more about than that it reads its operands and gives results."""
        self.surroundings.observe(name, op.operand_types, operands)
        turn = len(self.surroundings.effects)
        return [self.surroundings.make_up(f"result {each.index} of effect {turn}", each) for each in op.results]


@semantics("test.op", "builtin.unregistered", "printf.print_format", "printf.print_int", "printf.print_char")
def run_outside(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if op.regions or op.successors:
        raise NotRunnable
    name = op.op_name.data if op.name == "builtin.unregistered" else op.name
    text = op.properties.get("format_str")
    return machine.call_outside(name if text is None else f"{name} {text}", op, operands)


def run_unknown(machine: Machine, op: Any, operands: list[Any]) -> Any:
    """Its results are symbols for the operation and its operands, and for the state of the world if it reads that."""
    effects, surroundings = get_effects(op), machine.surroundings
    kinds = [MemoryEffectKind.WRITE] if effects is None else [each.kind for each in effects]
    if op.regions or op.successors or MemoryEffectKind.ALLOC in kinds or shares_state(op, operands):
        raise NotRunnable
    if any(kind is not MemoryEffectKind.READ for kind in kinds):
        surroundings.observe(description_of(op), op.operand_types, operands, is_understood=False)
    elements = [[each[at] for at in sample(each.shape)] if isinstance(each, NdArray) else [each] for each in operands]
    inputs = [len(surroundings.effects) if kinds else -1, *(element for each in elements for element in each)]

    def result(value: Any) -> Any:
        if value.type.name not in TENSOR_TYPES:
            return symbol_for(op, [value.index, *inputs])
        if min(value.type.get_shape(), default=0) < 0:
            raise NotRunnable
        return NdArray.of(value.type.get_shape(), lambda index: symbol_for(op, [value.index, index, *inputs]))

    return list(map(result, op.results))


def shares_state(op: Any, operands: list[Any]) -> bool:
    """Whether it may reach memory that is modelled here, or names a register that another operation may overwrite."""
    types = (*op.operand_types, *op.result_types)
    is_in_types = any(each.name in BUFFER_TYPES or getattr(each, "is_allocated", False) for each in types)
    return is_in_types or any(isinstance(each, (Pointer, Temp)) for each in operands)


def symbol_for(op: Any, inputs: Sequence[Any]) -> Any:
    """An unknown operation may well give a defined result for an undefined operand."""
    return Missing.SKIPPED if Missing.SKIPPED in inputs else Symbol(digest(description_of(op), inputs))


def description_of(op: Any) -> str:
    attributes = sorted(f"{name} = {value}" for name, value in {**op.attributes, **op.properties}.items())
    return " ".join([op.name, *attributes, *map(str, op.result_types)])


def known(value: Any) -> int:
    """For a condition, a bound or a subscript."""
    if not isinstance(value, int):
        raise NotRunnable
    return value


def truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def keeping_nan(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else choose(a, b)


def unchanged(a: Any) -> Any:
    return a


SIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.addi", "arith.addf"), operator.add),
    **dict.fromkeys(("arith.subi", "arith.subf"), operator.sub),
    **dict.fromkeys(("arith.muli", "arith.mulf"), operator.mul),
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci", "arith.extf", "arith.truncf"), unchanged),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.divsi": truncated_quotient,
    "arith.remsi": lambda a, b: a - b * truncated_quotient(a, b),
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.divf": float_quotient,
    "arith.negf": operator.neg,
    "arith.minimumf": keeping_nan(min),
    "arith.maximumf": keeping_nan(max),
    "arith.sitofp": float,
    "varith.add": lambda *terms: sum(terms),
    "varith.mul": lambda *factors: math.prod(factors),
    "vector.fma": lambda a, b, c: a * b + c,
}
UNSIGNED: dict[str, Callable[..., Any]] = {
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.shrui": operator.rshift,
    "arith.minui": min,
    "arith.maxui": max,
    "arith.extui": unchanged,
    "arith.uitofp": float,
}
SHIFTS = ("arith.shli", "arith.shrsi", "arith.shrui")
ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
INTEGER_PREDICATES = (operator.eq, operator.ne, *ORDERINGS, *ORDERINGS)
"""By MLIR's numbers. The last four are unsigned."""
FLOAT_PREDICATES = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
"""MLIR's numbers 1 to 6, which are false for NaN, and 8 to 13, which are true for it."""


@semantics("arith.constant")
def run_constant(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if isinstance(op.value, DenseIntOrFPElementsAttr):
        return [dense_array(machine, op.value)]
    return [fitted(machine, op.value.value.data, op.result.type)]


def dense_array(machine: Machine, attribute: Any) -> NdArray:
    kind, shape = attribute.get_element_type(), tuple(attribute.get_shape())
    numbers = attribute.get_values()

    def read(address: int) -> Any:
        return fitted(machine, numbers[address], kind) if 0 <= address < len(numbers) else Missing.UNDEFINED

    return NdArray(Storage(read, kind), shape, dense_strides(shape))


@semantics(*SIGNED, *UNSIGNED, "arith.cmpi", "arith.cmpf", "arith.select")
def run_elementwise(machine: Machine, op: Any, operands: list[Any]) -> Any:
    shape = next((each.shape for each in operands if isinstance(each, NdArray)), None)
    if shape is None or (op.name == "arith.select" and not isinstance(operands[0], NdArray)):
        return [computed(machine, op, operands)]

    def element(index: Any) -> Any:
        return computed(machine, op, [each[index] if isinstance(each, NdArray) else each for each in operands])

    return [NdArray.of(shape, element)]


def computed(machine: Machine, op: Any, numbers: list[Any]) -> Any:
    name = op.name
    if name == "arith.select" and isinstance(numbers[0], int):
        return numbers[1] if numbers[0] else numbers[2]
    if not all(isinstance(each, (int, float)) for each in numbers):
        if Missing.SKIPPED in numbers or any(isinstance(each, Symbol) for each in numbers):
            return symbol_for(op, numbers)
        return Missing.UNDEFINED
    if name == "arith.cmpf":
        return -compare_floats(op.predicate.value.data, *numbers)
    if name in SHIFTS and not 0 <= numbers[1] < width_of(op.operands[0].type):
        return Missing.UNDEFINED
    if name in UNSIGNED or (name == "arith.cmpi" and op.predicate.value.data >= 6):
        numbers = [each % (1 << width_of(op.operands[0].type)) for each in numbers]
    if name == "arith.cmpi":
        return -INTEGER_PREDICATES[op.predicate.value.data](*numbers)
    try:
        return fitted(machine, (SIGNED.get(name) or UNSIGNED[name])(*numbers), op.results[0].type)
    except ZeroDivisionError:
        return Missing.UNDEFINED


def compare_floats(predicate: int, a: float, b: float) -> bool:
    if math.isnan(a) or math.isnan(b):
        return predicate >= 8
    if predicate in (0, 7, 14, 15):
        return predicate in (7, 15)
    return bool(FLOAT_PREDICATES[predicate % 7 - 1](a, b))


def width_of(kind: Any) -> int:
    kind = getattr(kind, "element_type", kind)
    return 64 if isinstance(kind, IndexType) else int(kind.bitwidth)


def fitted(machine: Machine, number: Any, kind: Any) -> Any:
    """Floats keep double precision, so that a pass which regroups a sum hardly changes it."""
    kind = getattr(kind, "element_type", kind)
    if isinstance(kind, (IndexType, IntegerType)):
        half = 1 << (width_of(kind) - 1)
        return (number + half) % (2 * half) - half
    if not isinstance(kind, (Float32Type, Float64Type)):  # Its rounding is coarser than the comparison.
        raise NotRunnable
    if machine.is_other_reading and isinstance(kind, Float32Type):
        return struct.unpack("f", struct.pack("f", number))[0]
    return float(number)


@semantics("func.return", "scf.yield", "scf.condition", "scf.reduce", "affine.yield")
def leave_region(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return Jump(None, operands)


@semantics("test.termop")
def run_test_terminator(machine: Machine, op: Any, operands: list[Any]) -> Any:
    run_outside(machine, op, operands)
    return Jump(None, ())


@semantics("func.func", "memref.global")
def declare(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return ()


@semantics("func.call")
def run_call(machine: Machine, op: Any, operands: list[Any]) -> Any:
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if callee is None or callee.is_declaration:
        return machine.call_outside(f"the call of {op.callee}", op, operands)
    return machine.fork().run_region(callee.body, operands)


@semantics("cf.br")
def run_branch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return Jump(op.successor, operands)


@semantics("cf.cond_br")
def run_conditional_branch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    block, given = (op.then_block, op.then_arguments) if known(operands[0]) else (op.else_block, op.else_arguments)
    return Jump(block, [machine.values[each] for each in given])


@semantics("cf.switch")
def run_switch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    modulus, cases = 1 << op.flag.type.bitwidth, op.case_values.get_values() if op.case_values else ()
    targets = zip(cases, op.case_blocks, op.case_operand, strict=False)
    matches = ((block, given) for case, block, given in targets if (case - known(operands[0])) % modulus == 0)
    block, given = next(matches, (op.default_block, op.default_operands))
    return Jump(block, [machine.values[each] for each in given])


@semantics("cf.assert")
def run_assert(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if not known(operands[0]):
        raise NotRunnable
    return ()


@semantics("scf.execute_region")
def run_once(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return machine.run_region(op.regions[0])


@semantics("scf.if")
def run_if(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return machine.run_region(op.true_region if known(operands[0]) else op.false_region)


@semantics("scf.index_switch")
def run_index_switch(machine: Machine, op: Any, operands: list[Any]) -> Any:
    regions = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return machine.run_region(regions.get(known(operands[0]), op.default_region))


@semantics("scf.while")
def run_while(machine: Machine, op: Any, operands: list[Any]) -> Any:
    condition, *carried = machine.run_region(op.before_region, operands)
    while known(condition):
        condition, *carried = machine.run_region(op.before_region, machine.run_region(op.after_region, carried))
    return carried


@semantics("scf.for")
def run_for(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return run_loop(machine, op.body, counted(*operands[:3]), operands[3:])


@semantics("affine.for")
def run_affine_for(machine: Machine, op: Any, operands: list[Any]) -> Any:
    first = max(affine_values(op.lowerBoundMap, [machine.values[each] for each in op.lowerBoundOperands]))
    end = min(affine_values(op.upperBoundMap, [machine.values[each] for each in op.upperBoundOperands]))
    carried = [machine.values[each] for each in op.inits]
    return run_loop(machine, op.body, counted(first, end, op.step.value.data), carried)


@semantics("affine.apply", "affine.min")
def run_affine_map(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [min(affine_values(op.map, operands))]


@semantics("scf.parallel")
def run_parallel(machine: Machine, op: Any, operands: list[Any]) -> Any:
    rank = len(op.body.block.args)
    ranges = [counted(*operands[axis : 3 * rank : rank]) for axis in range(rank)]
    inner = list(op.body.walk())
    used = dict.fromkeys(each for user in inner if not user.name.endswith(".load") for each in user.operands)
    given = [each for each in used if not op.is_ancestor(each.owner)]
    has_other_memory = any(each.name.startswith(("func.call", "memref.get_global", "ptr_xdsl.")) for each in inner)
    if op.results or has_other_memory:
        raise NotRunnable
    # A store may go outside its view's shape, so the whole storage of each buffer counts as written.
    storages = [machine.values[each].storage for each in given if each.type.name in BUFFER_TYPES]
    whole = [NdArray(storage, (1 << 62,), (1,), -1 << 61) for storage in storages]
    for point in machine.parallel_points([len(each) for each in ranges], whole):
        machine.run_region(op.body, [each[position] for each, position in zip(ranges, point, strict=True)])
    return ()


def counted(first: Any, end: Any, step: Any) -> range:
    if known(step) <= 0:
        raise NotRunnable
    return range(known(first), known(end), step)


def run_loop(machine: Machine, body: Any, counter: Iterable[int], carried: Sequence[Any]) -> Sequence[Any]:
    for count in counter:
        carried = machine.run_region(body, [count, *carried])
    return carried


def affine_values(attribute: Any, operands: Sequence[Any]) -> Sequence[int]:
    numbers, dimensions = list(map(known, operands)), attribute.data.num_dims
    return tuple(attribute.data.eval(numbers[:dimensions], numbers[dimensions:]))


@semantics("memref.alloc", "memref.alloca", "tensor.empty", "bufferization.alloc_tensor", "stencil.alloc")
def run_alloc(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.results[0].type
    shape = filled_in(kind.get_shape(), operands)
    return [laid_out(Storage(lambda _: Missing.UNDEFINED, kind.element_type), kind, shape)]


@semantics("memref.dealloc")
def run_dealloc(machine: Machine, op: Any, operands: list[Any]) -> Any:
    operands[0].fill(lambda _: Missing.UNDEFINED)
    return ()


@semantics("memref.get_global")
def run_get_global(machine: Machine, op: Any, operands: list[Any]) -> Any:
    declared = SymbolTable.lookup_symbol(op, op.name_)
    if declared not in machine.globals:
        if not isinstance(declared.initial_value, DenseIntOrFPElementsAttr):
            raise NotRunnable
        machine.globals[declared] = dense_array(machine, declared.initial_value)
        if declared.sym_visibility.data == "public":
            machine.surroundings.buffers[str(op.name_)] = machine.globals[declared]
    return [machine.globals[declared]]


@semantics("memref.load", "affine.load", "tensor.extract")
def run_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    array, *subscripts = operands
    return [array.storage.read(address_of(machine, op, array, subscripts))]


@semantics("memref.store", "affine.store")
def run_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    value, array, *subscripts = operands
    array.storage.write(address_of(machine, op, array, subscripts), value)
    return ()


@semantics("memref.copy")
def run_copy(machine: Machine, op: Any, operands: list[Any]) -> Any:
    source, target = operands
    if source.storage is target.storage or source.shape != target.shape:
        raise NotRunnable
    target.fill(source.copy().__getitem__)
    return ()


@semantics("memref.dim", "tensor.dim")
def run_dim(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [dict(enumerate(operands[0].shape))[known(operands[1])]]


@semantics("memref.cast", "tensor.cast", "stencil.cast", "stencil.external_load")
def run_cast(machine: Machine, op: Any, operands: list[Any]) -> Any:
    sizes = zip(op.results[0].type.get_shape(), operands[0].shape, strict=True)
    if any(wanted >= 0 and wanted != size for wanted, size in sizes):
        raise NotRunnable
    return operands


@semantics("memref.subview", "tensor.extract_slice")
def run_slice(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [slice_of(machine, op, operands[0], op.results[0].type)]


@semantics("tensor.insert_slice")
def run_insert_slice(machine: Machine, op: Any, operands: list[Any]) -> Any:
    source, made = operands[0], operands[1].copy()
    slice_of(machine, op, made, op.operands[0].type).fill(source.__getitem__)
    return [made]


def address_of(machine: Machine, op: Any, array: NdArray, subscripts: Sequence[Any]) -> int:
    """An output may go outside a view's shape: xDSL lowers stencils to negative subscripts in a view of the middle."""
    index = affine_values(op.map, subscripts) if op.name.startswith("affine.") else list(map(known, subscripts))
    if machine.is_original and not array.holds(index):
        raise NotRunnable
    return array.address(index)


def slice_of(machine: Machine, op: Any, array: NdArray, kind: Any) -> NdArray:
    """It has the rank of the type `kind`, which may leave out axes of size 1."""
    offsets, sizes, steps = (
        filled_in(static.get_values(), [machine.values[each] for each in dynamic])
        for static, dynamic in (
            (op.static_offsets, op.offsets),
            (op.static_sizes, op.sizes),
            (op.static_strides, op.strides),
        )
    )
    last = [offset + (size - 1) * step for offset, size, step in zip(offsets, sizes, steps, strict=True)]
    if machine.is_original and not (array.holds(offsets) and array.holds(last)):
        raise NotRunnable
    part, wanted, kept = array.part(offsets, sizes, steps), list(kind.get_shape()), []
    for axis, size in enumerate(op.static_sizes.get_values()):
        if wanted and (size != 1 or wanted[0] == 1 or len(wanted) == len(sizes) - axis):
            kept.append(axis)
            del wanted[0]
    return replace(part, shape=tuple(sizes[at] for at in kept), strides=tuple(part.strides[at] for at in kept))


def filled_in(static: Sequence[int], dynamic: Sequence[Any]) -> list[int]:
    if list(static).count(DYNAMIC_INDEX) != len(dynamic):
        raise NotRunnable
    given = iter(dynamic)
    return [known(next(given)) if each == DYNAMIC_INDEX else each for each in static]


semantics("linalg.yield", "memref_stream.yield")(leave_region)


@semantics(*(f"linalg.{name}" for name in ("generic", "add", "sub", "mul", "min", "max", "select", "fill", "matmul")))
def run_linalg(machine: Machine, op: Any, operands: list[Any]) -> Any:
    inputs, outputs = operands[: len(op.inputs)], operands[len(op.inputs) :]
    if op.results:
        outputs = [each.copy() for each in outputs]
    shapes = [size for each in operands if isinstance(each, NdArray) for size in each.shape]
    sizes = op.get_shapes_to_loops_map().eval(shapes, ())
    run_nest(machine, op, inputs, outputs, sizes, op.get_indexing_maps(), op.get_iterator_types())
    return outputs if op.results else ()


@semantics("linalg.index")
def run_linalg_index(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [machine.point[op.dim.value.data]]


@semantics("memref_stream.generic")
def run_stream_generic(machine: Machine, op: Any, operands: list[Any]) -> Any:
    inputs, outputs, inits = ([machine.values[each] for each in group] for group in (op.inputs, op.outputs, op.inits))
    first_values = {position.data: value for position, value in zip(op.init_indices, inits, strict=True)}
    sizes = [each.value.data for each in op.bounds]
    run_nest(machine, op, inputs, outputs, sizes, op.indexing_maps, op.iterator_types, first_values)
    return ()


@semantics("memref_stream.fill")
def run_stream_fill(machine: Machine, op: Any, operands: list[Any]) -> Any:
    operands[0].fill(lambda _: operands[1])
    return ()


def run_nest(
    machine: Machine,
    op: Any,
    inputs: Sequence[Any],
    outputs: Sequence[NdArray],
    sizes: Sequence[int],
    maps: Any,
    iterators: Any,
    first_values: dict[int, Any] | None = None,
) -> None:
    """`first_values` start the reduction into an output, by its position, in the place of what that holds."""
    kinds = [each.data.value for each in iterators]
    parallel, reduced, interleaved = (
        [size if kind == wanted else 1 for size, kind in zip(sizes, kinds, strict=True)]
        for wanted in ("parallel", "reduction", "interleaved")
    )
    if math.prod(reduced + interleaved) > machine.surroundings.steps_left:
        raise NotRunnable
    inner, operands, lanes = machine.fork(), [*inputs, *outputs], list(itertools.product(*map(range, interleaved)))
    starts = {len(inputs) + position: value for position, value in (first_values or {}).items()}

    def index_in(position: int, point: Index) -> Index:
        """The map of an output may leave out the reductions."""
        affine_map, operand = maps.data[position].data, operands[position]
        if affine_map.num_dims < len(point):
            point = tuple(count for count, kind in zip(point, kinds, strict=True) if kind != "reduction")
        index = tuple(affine_map.eval(point, ()))
        if not operand.holds(index):
            raise NotRunnable
        return index

    def element(position: int, point: Index, is_first: bool) -> Any:
        if is_first and position in starts:
            return starts[position]
        operand = operands[position]
        return operand[index_in(position, point)] if isinstance(operand, NdArray) else operand

    for outer in machine.parallel_points(parallel, outputs):
        for step in itertools.product(*map(range, reduced)):
            # The body of an interleaved nest does several points at once.
            points = [tuple(map(max, outer, step, lane)) for lane in lanes]
            inner.point = points[0]
            elements = [element(at, point, not any(step)) for at in range(len(operands)) for point in points]
            places = itertools.product(points, range(len(inputs), len(operands)))
            for (point, at), result in zip(places, inner.run_region(op.regions[0], elements), strict=True):
                operands[at].storage.write(operands[at].address(index_in(at, point)), result)


semantics("stencil.return")(leave_region)


@semantics("stencil.load")
def run_stencil_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [within(op.res.type.bounds, as_temp(operands[0], op.field.type).element)]


@semantics("stencil.store")
def run_stencil_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    write_field(operands[1], op.field.type, op.bounds, operands[0].element)
    return ()


@semantics("stencil.external_store")
def run_external_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if operands[0].storage is not operands[1].storage:  # Only a field that is a view of the memref has a clear meaning.
        raise NotRunnable
    return ()


@semantics("stencil.buffer")
def run_buffer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.res.type
    if kind.name == "stencil.temp":
        return operands
    return [NdArray.of(kind.get_shape(), lambda index: operands[0].element(shifted(index, tuple(kind.bounds.lb))))]


@semantics("stencil.apply")
def run_apply(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if not all(map(is_side_effect_free, op.region.block.ops)):
        raise NotRunnable
    given, fields = operands[: len(op.args)], operands[len(op.args) :]
    inner = machine.fork()
    arguments = [
        field_argument(inner, value, kind, fields) if kind.name == "stencil.field" else value
        for value, kind in zip(given, op.args.types, strict=True)
    ]
    bounds = op.res[0].type.bounds if op.res else op.bounds
    unroll = tuple(op.region.block.last_op.unroll or [1] * op.get_rank())
    corner = tuple(getattr(bounds, "lb", [0] * len(unroll)))
    if hasattr(bounds, "lb") and any(size % step for size, step in zip(sizes_of(bounds), unroll, strict=True)):
        raise NotRunnable

    @functools.cache
    def returned(point: Index) -> Any:
        inner.point = point
        return inner.run_region(op.region, arguments)

    def element(result: int, index: Index) -> Any:
        """An unrolled body gives each result for a whole box of points."""
        in_box = [(position - first) % step for position, first, step in zip(index, corner, unroll, strict=True)]
        number = sum(position * stride for position, stride in zip(in_box, dense_strides(unroll), strict=True))
        return returned(shifted(index, in_box, -1))[result * math.prod(unroll) + number]

    for position, (field, kind) in enumerate(zip(fields, op.dest.types, strict=True)):
        write_field(field, kind, bounds, functools.partial(element, len(op.res) + position))
    return [within(each.type.bounds, functools.partial(element, each.index)) for each in op.res]


@semantics("stencil.access")
def run_access(machine: Machine, op: Any, operands: list[Any]) -> Any:
    point = machine.point if op.offset_mapping is None else [machine.point[axis] for axis in op.offset_mapping]
    return [operands[0].element(shifted(point, tuple(op.offset)))]


@semantics("stencil.index")
def run_stencil_index(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [shifted(machine.point, tuple(op.offset))[op.dim.value.data]]


@semantics("stencil.dyn_access")
def run_dynamic_access(machine: Machine, op: Any, operands: list[Any]) -> Any:
    index = tuple(map(known, operands[1:]))
    distances = zip(op.lb, shifted(index, machine.point, -1), op.ub, strict=True)
    is_declared = all(least <= distance <= most for least, distance, most in distances)
    return [operands[0].element(index) if is_declared or not machine.is_original else Missing.UNDEFINED]


@semantics("stencil.store_result")
def run_store_result(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return operands or [Missing.UNDEFINED]


@semantics("stencil.combine")
def run_combine(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if op.lowerext or op.upperext:
        raise NotRunnable

    def element(result: int, index: Index) -> Any:
        is_lower = index[op.dim.value.data] < op.index.value.data
        return operands[result if is_lower else len(op.lower) + result].element(index)

    return [within(each.type.bounds, functools.partial(element, each.index)) for each in op.results]


def within(bounds: Any, element: Callable[[Index], Any]) -> Temp:
    if not hasattr(bounds, "lb"):
        return Temp(element)
    ranges = list(map(range, bounds.lb, bounds.ub))
    return Temp(lambda index: element(index) if all(map(range.__contains__, ranges, index)) else Missing.UNDEFINED)


def as_temp(field: NdArray, kind: Any) -> Temp:
    held, corner = field.copy(), tuple(kind.bounds.lb)
    return Temp(lambda index: held[shifted(index, corner, -1)])


def field_argument(inner: Machine, field: NdArray, kind: Any, written: list[NdArray]) -> Temp:
    """Of a field that the apply also writes, another point may or may not have been written yet."""
    temp = as_temp(field, kind)
    if all(field.storage is not each.storage for each in written):
        return temp
    return Temp(lambda index: temp.element(index) if index == inner.point else Missing.UNDEFINED)


def write_field(field: NdArray, kind: Any, bounds: Any, element: Callable[[Index], Any]) -> None:
    corner, sizes = tuple(bounds.lb), sizes_of(bounds)
    offsets = shifted(corner, tuple(kind.bounds.lb), -1)
    if not (field.holds(offsets) and field.holds([each - 1 for each in shifted(offsets, sizes)])):
        raise NotRunnable
    field.part(offsets, sizes, [1] * len(sizes)).fill(lambda index: element(shifted(index, corner)))


def sizes_of(bounds: Any) -> Index:
    return shifted(tuple(bounds.ub), tuple(bounds.lb), -1)


@semantics("vector.broadcast")
def run_broadcast(machine: Machine, op: Any, operands: list[Any]) -> Any:
    if isinstance(operands[0], NdArray):
        raise NotRunnable
    return [NdArray.of(op.results[0].type.get_shape(), lambda _: operands[0])]


@semantics("vector.extract")
def run_extract(machine: Machine, op: Any, operands: list[Any]) -> Any:
    [vector] = operands
    return [vector[op.static_position.get_values()]]


@semantics("vector.load")
def run_vector_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [row_of(operands[0], operands[1:], op.results[0].type).copy()]


@semantics("vector.store")
def run_vector_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    write_row(row_of(operands[1], operands[2:], op.operands[0].type), operands[0])
    return ()


@semantics("ptr_xdsl.type_offset")
def run_type_offset(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [bytes_of(op.elem_type)]


@semantics("ptr_xdsl.to_ptr")
def run_to_pointer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [Pointer(operands[0].storage, operands[0].offset * bytes_of(op.operands[0].type))]


@semantics("ptr_xdsl.from_ptr")
def run_from_pointer(machine: Machine, op: Any, operands: list[Any]) -> Any:
    kind = op.results[0].type
    return [replace(laid_out(operands[0].storage, kind, kind.get_shape()), offset=pointed_at(operands[0], kind).offset)]


@semantics("ptr_xdsl.ptradd")
def run_pointer_add(machine: Machine, op: Any, operands: list[Any]) -> Any:
    return [Pointer(operands[0].storage, operands[0].offset + known(operands[1]))]


@semantics("ptr_xdsl.load")
def run_pointer_load(machine: Machine, op: Any, operands: list[Any]) -> Any:
    row = pointed_at(operands[0], op.res.type)
    return [row.copy() if op.res.type.name == "vector" else row[(0,)]]


@semantics("ptr_xdsl.store")
def run_pointer_store(machine: Machine, op: Any, operands: list[Any]) -> Any:
    pointer, value = operands
    write_row(
        pointed_at(pointer, op.value.type), value if isinstance(value, NdArray) else NdArray.of([1], lambda _: value)
    )
    return ()


def row_of(array: NdArray, subscripts: list[Any], kind: Any) -> NdArray:
    [length], first = kind.get_shape(), list(map(known, subscripts))
    if not (array.holds(first) and array.holds([*first[:-1], first[-1] + length - 1])):
        raise NotRunnable
    return NdArray(array.storage, (length,), array.strides[-1:], array.address(first))


def write_row(row: NdArray, vector: NdArray) -> None:
    for position in range(row.shape[0]):
        row.storage.write(row.address([position]), vector[(position,)])


def pointed_at(pointer: Pointer, kind: Any) -> NdArray:
    """The memory behind a given pointer has the type that it is first used with."""
    storage, element_type = pointer.storage, getattr(kind, "element_type", kind)
    storage.element_type = storage.element_type or element_type
    address, rest = divmod(pointer.offset, bytes_of(kind))
    if rest or storage.element_type != element_type:
        raise NotRunnable
    [length] = kind.get_shape() if kind.name == "vector" else [1]
    return NdArray(storage, (length,), (1,), address)


def bytes_of(kind: Any) -> int:
    return (width_of(kind) + 7) // 8


MOST_STEPS, MOST_STEPS_OF_OUTPUT = 2000, 6000
INPUT_SETS, MOST_INPUT_SETS, ENOUGH_STEPS = 4, 8, 300
"""More sets are tried where the program is undefined for some. Two are enough if they take that many steps."""
TOLERANCE = 1e-4
OUTSIDE_FUNCTIONS, RETURN = "the module", "the return"


class Behaviour:
    """What can be seen of a module's functions for some sets of inputs. Raises `NotRunnable` if that is nothing."""

    def __init__(self, module: Any, seed: int) -> None:
        self._seed, self._entries = seed, entries_of(module.clone())  # Its operations are read again later.
        self._runs = {name: list(self._telling_runs(entry)) for name, entry in self._entries.items()}
        if not any(has_a_number for runs in self._runs.values() for _, has_a_number in runs):
            raise NotRunnable

    def _telling_runs(self, entry: Any) -> Iterator[tuple[Surroundings, bool]]:
        """Each with whether it shows a number that the program has a hand in."""
        finished = steps = 0
        for number in range(MOST_INPUT_SETS):
            run = Surroundings(self._seed, number, MOST_STEPS)
            with contextlib.suppress(NotRunnable):
                run_entry(entry, run)
                yield run, RunComparison(run, run).has_a_number
                finished += 1
            steps += MOST_STEPS - run.steps_left
            if number % 2 and (finished >= INPUT_SETS or steps > ENOUGH_STEPS):
                return

    def difference(self, module: Any) -> str | None:
        """The first that is certain. Raises `NotRunnable` if there is none, but one cannot be ruled out either."""
        if not forms_of_test_ops(module) <= forms_of_test_ops(self._entries[OUTSIDE_FUNCTIONS]):
            raise NotRunnable  # Passes that are written for tests put in a `test.op` to stand for any value.
        entries = entries_of(module)
        is_complete = all(self._runs.values())
        for name, runs in self._runs.items():
            try:
                for expected, _ in runs:
                    if found := self._difference_in(self._entries[name], entries.get(name), expected):
                        return f"in {name}, {found}"
            except NotRunnable:
                is_complete = False
        if not is_complete:
            raise NotRunnable
        return None

    def _difference_in(self, old: Any, new: Any, expected: Surroundings) -> str | None:
        if new is None or len(new.body.first_block.args) != len(old.body.first_block.args):
            raise NotRunnable
        actual = Surroundings(self._seed, expected.number, MOST_STEPS_OF_OUTPUT, expected)
        run_entry(new, actual)
        comparison = RunComparison(expected, actual)
        if comparison.difference is None:
            if comparison.is_open:
                raise NotRunnable
            return None
        other = Surroundings(self._seed, expected.number, MOST_STEPS)
        run_entry(old, other, is_other_reading=True)
        if RunComparison(expected, other).difference:
            raise NotRunnable
        return comparison.difference


def entries_of(module: Any) -> dict[str, Any]:
    """The module's own body, and its functions. A pass may specialise a private one to the calls that it gets."""
    entries = {OUTSIDE_FUNCTIONS: module}
    ops = list(module.walk())
    called = [op.callee.root_reference for op in ops if op.name == "func.call"]
    for op in ops:
        if op.name == "func.func" and not op.is_declaration:
            if f"@{op.sym_name.data}" in entries:
                raise NotRunnable
            if getattr(op.sym_visibility, "data", "") != "private" or op.sym_name not in called:
                entries[f"@{op.sym_name.data}"] = op
    return entries


def forms_of_test_ops(module: Any) -> set[tuple[int, int]]:
    return {(len(op.operands), len(op.results)) for op in module.walk() if op.name == "test.op"}


@contextlib.contextmanager
def giving_up_on_errors() -> Iterator[None]:
    """The semantics assume operands of the usual kinds, and fail in many ways on a symbol where an array should be."""
    try:
        yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise NotRunnable from error


def run_entry(entry: Any, surroundings: Surroundings, is_other_reading: bool = False) -> None:
    with giving_up_on_errors():
        arguments = [surroundings.make_up(f"argument {each.index}", each) for each in entry.body.first_block.args]
        results = Machine(surroundings, is_other_reading).run_region(entry.body, arguments)
        surroundings.observe(RETURN, entry.function_type.outputs.data if results else (), results)


class RunComparison:
    """Of two runs with the same inputs."""

    def __init__(self, expected: Surroundings, actual: Surroundings) -> None:
        self.has_a_number = False
        """Whether a number was compared in a place where another one would be a certain difference."""
        self.is_open = False
        """Whether they may differ in something that could not be compared."""
        expected.steps_left = actual.steps_left = MOST_STEPS_OF_OUTPUT  # Elements of arrays are computed only now.
        with giving_up_on_errors():
            self.difference = next(self._differences(expected, actual), None)

    def _differences(self, expected: Surroundings, actual: Surroundings) -> Iterator[str]:
        if replaceable_effects(expected) != replaceable_effects(actual):
            raise NotRunnable
        for old, new in zip(expected.effects, actual.effects, strict=False):
            if old.name != new.name:
                yield f"{new.name} comes in the place of {old.name}"
            if len(old.types) != len(new.types) or not all(map(are_alike, old.types, new.types)):
                raise NotRunnable
            had_a_number = self.has_a_number
            for position, (right, given) in enumerate(zip(old.values, new.values, strict=True)):
                what = f"result {position}" if old.name == RETURN else f"operand {position} of {old.name}"
                for found in self._between(what, right, given):
                    if not old.is_understood:
                        raise NotRunnable
                    yield found
            if not old.is_understood:
                self.has_a_number = had_a_number
        for name, old_buffer in expected.buffers.items():
            if (new_buffer := actual.buffers.get(name)) is None:
                self.is_open |= bool(old_buffer.storage.written)
            else:
                yield from self._between_arrays(name, old_buffer, new_buffer, ())

    def _between(self, what: str, right: Any, given: Any) -> Iterator[str]:
        if isinstance(right, NdArray) and isinstance(given, NdArray):
            yield from self._between_arrays(what, right, given, sample(right.shape))
        elif right is Missing.UNDEFINED or Missing.SKIPPED in (right, given):
            return
        elif isinstance(right, Symbol) or isinstance(given, Symbol):
            self.is_open |= right != given
        elif isinstance(right, NdArray):
            yield f"{what} is undefined"
        elif math.isfinite(right):  # A pass may assume that floats are finite.
            self.has_a_number = True
            if given is Missing.UNDEFINED or not is_same_number(right, given):
                yield f"{what} is {getattr(given, 'value', given)} in place of {right}"

    def _between_arrays(self, what: str, right: NdArray, given: NdArray, wanted: Sequence[Index]) -> Iterator[str]:
        """At the `wanted` indices, and wherever either was written."""
        if right.shape != given.shape:
            raise NotRunnable
        written = (each.index_at(address) for each in (right, given) for address in each.storage.written)
        indices = [index for index in dict.fromkeys([*wanted, *written]) if index is not None]
        pairs = [(index, right[index], given[index]) for index in indices]
        self.is_open |= bool(pairs) and all(Missing.SKIPPED in pair for pair in pairs)
        for index, old, new in pairs:
            yield from self._between(f"item {list(index)} of {what}", old, new)


def replaceable_effects(run: Surroundings) -> list[str]:
    """A pass may know how to lower, merge or drop any effect but those of the `test` dialect.

    It may even reorder those that are not understood, and then every effect must keep its place.
    """
    names = [each.name for each in run.effects]
    if not all(each.is_understood for each in run.effects):
        return names
    return sorted(name for name in names if name not in ("test.op", "test.termop"))


def is_same_number(right: float, given: float) -> bool:
    if isinstance(right, int) and isinstance(given, int):
        return right == given
    return math.isclose(right, given, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        traceback.print_exc()
        sys.exit(2)
