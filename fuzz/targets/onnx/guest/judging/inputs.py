"""Makes up inputs for a model, and runs it on them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TypeProto, ValueInfoProto, helper

from ..graphs import all_nodes, dims_in, fed_inputs, fits, tensor_type_of, usual_size
from . import running, values

Style = str | int | tuple[Any, ...]
"""A kind of number that `drawn` knows, or a limit for indices, or the very values."""

LARGE_NODES, _LARGE_INPUT = 60, 20_000
"""One run of a model with more nodes or input elements shows as much as several of a small one, and costs far more."""
SIZES_IF_REFUSED = (1, 8, 32, 224)
_MOST_GROWTH = 1 << 18
"""The product of the sizes that are guessed for one input. Four axes of 224 would fill the memory."""
_OTHER_BINDINGS, _SEQUENCE_LENGTH = 4, 3
_REDRAWN_STYLES = ("unit", "signed", "unit", "signed")
"""For a model with an output that was zero, NaN or empty on all the usual inputs."""


class Feed(NamedTuple):
    """The arguments of `drawn` for one input."""

    dtype: str
    shape: tuple[int, ...]
    style: Style
    seed: int


class Trial(NamedTuple):
    """Inputs on which a model runs, and what it gives. `feeds` has those that are made-up tensors."""

    feeds: dict[str, Feed]
    inputs: dict[str, Any]
    outputs: list[Any]


class InputPlan(NamedTuple):
    """How to make one set of inputs."""

    sizes: Mapping[str, int]
    styles: Mapping[str, Style]
    rank: int = 2
    """For inputs that declare none."""


def drawn(dtype: str, shape: tuple[int, ...], style: Any, seed: int) -> Any:
    """Floats are small multiples of a quarter, so that sums and products are exact in any order."""
    rng = np.random.default_rng(seed)
    if isinstance(style, tuple):
        return np.resize(np.array(style).astype(dtype), shape)
    if style == "mask":  # Each row keeps at least half of its positions, and hides at least one.
        length = shape[-1] if shape else 1
        kept = rng.integers((length + 1) // 2, max(length, 2), (*shape[:-1], 1))
        return (np.arange(length) < kept).reshape(shape).astype(dtype)
    ranges = {"signed": (1, 12), "positive": (1, 6), "wide": (0, 40), "index": (0, 1), "zero": (0, 0), "unit": (1, 3)}
    low, high = ranges.get(style) or (0, style - 1)
    numbers = rng.integers(low, high + 1, shape)
    if dtype == "bool":  # A lone condition takes each branch in turn.
        return np.asarray(rng.random(shape) < 0.5 if numbers.size > 1 else np.full(shape, style == "signed"))
    if style in ("signed", "wide") and not dtype.startswith("u"):
        numbers = numbers * (1 - 2 * rng.integers(0, 2, shape))
    return (
        np.asarray(numbers / 4 if "float" in dtype else numbers)
        .astype(str if dtype == "object" else dtype)
        .astype(dtype)
    )


def is_quantised(model: ModelProto) -> bool:
    operators = {node.op_type for node in all_nodes(model.graph)}
    return any(name.startswith(("Quantize", "DynamicQuantize", "QLinear", "QGemm", "QAttention")) for name in operators)


def _dtype_of(value: ValueInfoProto) -> str:
    element = tensor_type_of(value.type).elem_type
    if not element:
        raise ValueError(f"no value can be made up for its input {value.name}, of a sparse or unknown type")
    return str(helper.tensor_dtype_to_np_dtype(element).name)


def _symbols(value: ValueInfoProto) -> list[int | str] | None:
    """Each dimension with no name gets one of its own."""
    dims = dims_in(tensor_type_of(value.type))
    return dims and [dim if dim != "" and dim != -1 else f"{value.name} {axis}" for axis, dim in enumerate(dims)]


def symbolic_dimensions(model: ModelProto) -> list[str]:
    return list(
        dict.fromkeys(dim for each in fed_inputs(model) for dim in _symbols(each) or () if isinstance(dim, str))
    )


class TrialMaker:
    """Makes inputs by a plan and runs the model on them. Subclasses choose the plans."""

    def __init__(self, model: ModelProto, session: Any, rng: Random, pinned: Mapping[str, int]) -> None:
        self._model, self._session, self._rng, self._pinned = model, session, rng, pinned
        self._inputs = [(value, _dtype_of(value), _symbols(value)) for value in fed_inputs(model)]
        self._usual = {dim: usual_size(dim) for dim in symbolic_dimensions(model)}
        self._names = [value.name for value in model.graph.output]
        self._is_misdeclared = False
        """Whether the outputs contradict their declarations even on the best inputs."""

    def _styles(self, style: Style, integers: Style | None = None) -> dict[str, Style]:
        return {value.name: integers if integers and "int" in dtype else style for value, dtype, _ in self._inputs}

    def _is_modest(self, sizes: Mapping[str, int]) -> bool:
        guessed = ([sizes[dim] for dim in dims or () if isinstance(dim, str)] for _, _, dims in self._inputs)
        return all(math.prod(each) <= _MOST_GROWTH for each in guessed)

    def _run(self, plan: InputPlan, given: Mapping[str, Any] = {}) -> Trial:
        sizes, feeds, inputs = {**plan.sizes, **self._pinned}, {}, dict(given)
        for value, _, dims in self._inputs:
            if isinstance(array := given.get(value.name), np.ndarray):
                sizes |= {dim: size for dim, size in zip(dims or (), array.shape, strict=False) if isinstance(dim, str)}
        for value, dtype, dims in self._inputs:
            if value.name not in given:
                shape = (2,) * plan.rank if dims is None else tuple(sizes[d] if isinstance(d, str) else d for d in dims)
                feed = Feed(dtype, shape, plan.styles[value.name], self._rng.getrandbits(31))
                inputs[value.name] = self._made_up(value.type, feed)
                if value.type.HasField("tensor_type"):
                    feeds[value.name] = feed
        return Trial(feeds, inputs, running.outputs_of(self._session, inputs))

    def _made_up(self, declared: TypeProto, feed: Feed) -> Any:
        kind = declared.WhichOneof("value")
        if kind == "optional_type":
            return self._made_up(declared.optional_type.elem_type, feed)
        if kind == "sequence_type":
            feeds = [feed._replace(seed=feed.seed + number) for number in range(_SEQUENCE_LENGTH)]
            return [self._made_up(declared.sequence_type.elem_type, each) for each in feeds]
        if kind == "map_type":
            is_text = declared.map_type.key_type == helper.TensorProto.STRING
            keys = self._words() if is_text else range(_SEQUENCE_LENGTH)
            return dict(zip(keys, drawn(*feed._replace(shape=(len(keys),))).tolist(), strict=True))
        return drawn(*feed)

    def _words(self) -> tuple[str, ...]:
        """The strings that the model looks for, and one that it does not."""
        listed = (word for node in all_nodes(self._model.graph) for each in node.attribute for word in each.strings)
        return *dict.fromkeys(word.decode(errors="replace") for word in listed), "other"

    def _misfit(self, trial: Trial) -> str | None:
        for declared, value in zip(self._model.graph.output, trial.outputs, strict=True):
            if not fits(declared, value):
                return f"its output {declared.name} has the shape {list(value.shape)}, not the declared one"
        return None

    def _telling_outputs(self, trial: Trial) -> set[str]:
        outputs = zip(self._names, trial.outputs, strict=True)
        return {name for name, output in outputs if any(map(values.is_telling, values.elements_of(output)))}

    def _usable(self, plans: Sequence[InputPlan], given: Mapping[str, Any] = {}) -> Iterator[Trial]:
        for plan in plans:
            try:
                trial = self._run(plan, given)
            except Exception:
                continue
            if self._is_misdeclared or not self._misfit(trial):
                yield trial

    def _other_sizes(self, sizes: Mapping[str, int]) -> list[dict[str, int]]:
        others: list[dict[str, int]] = []
        for _ in range(_OTHER_BINDINGS if sizes else 0):
            other = {name: self._rng.choice((size, size, 1, size + 1, size * 2)) for name, size in sizes.items()}
            if other != sizes and other not in others:
                others.append(other)
        return others


def has_large_inputs(trial: Trial) -> bool:
    return sum(each.size for each in trial.inputs.values() if isinstance(each, np.ndarray)) > _LARGE_INPUT


class GeneratedTrials(TrialMaker):
    """For a model that was built to run on any numbers. Saved findings rely on a seed giving the same inputs."""

    def choose(self) -> list[Trial]:
        sizes, integers, first = self.first()
        if has_large_inputs(first):
            return [first]
        plans = [InputPlan(sizes, self._styles(style, integers)) for style in ("positive", "wide")]
        plans += [InputPlan(other, self._styles("signed", integers)) for other in self._other_sizes(sizes)]
        trials = [first, *self._usable(plans)]
        telling = self._telling_outputs(first)
        if len(telling) < len(self._names):
            telling = telling.union(*map(self._telling_outputs, trials[1:]))
        redrawn = self._usable([InputPlan(sizes, self._styles(style, integers)) for style in _REDRAWN_STYLES])
        while len(telling) < len(self._names) and (trial := next(redrawn, None)):
            if more := self._telling_outputs(trial) - telling:
                trials.append(trial)
                telling |= more
        return trials

    def first(self) -> tuple[dict[str, int], str | None, Trial]:
        """Integers may be indices or lengths, which must be small."""
        others = (dict.fromkeys(self._usual, size) for size in SIZES_IF_REFUSED if self._usual)
        bindings = [self._usual, *filter(self._is_modest, others)]
        errors = []
        for sizes, integers in itertools.product(bindings, (None, "index", "zero")):
            try:
                trial = self._run(InputPlan(sizes, self._styles("signed", integers)))
                if misfit := self._misfit(trial):
                    raise ValueError(misfit)
                return sizes, integers, trial
            except Exception as error:
                errors.append(error)
        raise errors[0]
