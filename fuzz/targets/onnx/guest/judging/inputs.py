"""Chooses the inputs on which a model is judged: the user's own, or made-up ones that the model can use."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TypeProto, ValueInfoProto, helper

from ..graphs import all_nodes, dims_in, dims_of, fed_inputs, fits, read_in, tensor_type_of, usual_size
from ..storage import corpus, provenance
from . import running, values
from .roles import Roles

Style = str | int | tuple[Any, ...]
"""A kind of number that `drawn` knows, or a limit for indices, or the very values."""

LARGE_NODES, _LARGE_INPUT = 60, 20_000
"""One run of a model with more nodes or input elements shows as much as several of a small one, and costs far more."""
_SIZES_IF_REFUSED = (1, 8, 32, 224)
_BATCH, _LENGTH = 2, 7
"""For the first axis and the others. They differ, so that mixing up two axes shows."""
_OTHER_BINDINGS, _REDRAWS, _SEQUENCE_LENGTH = 4, 4, 3
_GUESSES, _GUESSES_IF_LARGE = 1500, 30
"""For a model that takes shapes, axes or limits as inputs. Most guesses are refused in microseconds."""
_PATIENCE, _PATIENCE_IF_LARGE = 12, 1
"""How many usable inputs in a row may be no better than the best, before the search ends."""
_QUANTISED_TRIALS = 6
"""A quantiser's rounding can go either way. Of many short inputs, some meet no such tie."""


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


class _InputPlan(NamedTuple):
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


class _Trials:
    """Makes inputs by a plan and runs the model on them. Subclasses choose the plans."""

    def __init__(self, model: ModelProto, session: Any, rng: Random, pinned: Mapping[str, int]) -> None:
        self._model, self._session, self._rng, self._pinned = model, session, rng, pinned
        self._inputs = [(value, _dtype_of(value), _symbols(value)) for value in fed_inputs(model)]
        self._usual = {dim: usual_size(dim) for dim in symbolic_dimensions(model)}
        self._names = [value.name for value in model.graph.output]

    def _styles(self, style: Style, integers: Style | None = None) -> dict[str, Style]:
        return {value.name: integers if integers and "int" in dtype else style for value, dtype, _ in self._inputs}

    def _run(self, plan: _InputPlan, given: Mapping[str, Any] = {}) -> Trial:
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
        parts = {name: values.tensors_in([name], [each]) for name, each in zip(self._names, trial.outputs, strict=True)}
        return {name for name, tensors in parts.items() if any(map(values.is_telling, tensors.values()))}

    def _usable(self, plans: Sequence[_InputPlan], given: Mapping[str, Any] = {}) -> Iterator[Trial]:
        for plan in plans:
            with contextlib.suppress(Exception):
                if not self._misfit(trial := self._run(plan, given)):
                    yield trial

    def _other_sizes(self, sizes: Mapping[str, int]) -> list[dict[str, int]]:
        others: list[dict[str, int]] = []
        for _ in range(_OTHER_BINDINGS if sizes else 0):
            other = {name: self._rng.choice((size, size, 1, size + 1, size * 2)) for name, size in sizes.items()}
            if other != sizes and other not in others:
                others.append(other)
        return others


def _has_large_inputs(trial: Trial) -> bool:
    return sum(each.size for each in trial.inputs.values() if isinstance(each, np.ndarray)) > _LARGE_INPUT


class _GeneratedTrials(_Trials):
    """For a model that was built to run on any numbers. Saved findings rely on a seed giving the same inputs."""

    def choose(self) -> list[Trial]:
        sizes, integers, first = self.first()
        if _has_large_inputs(first):
            return [first]
        plans = [_InputPlan(sizes, self._styles(style, integers)) for style in ("positive", "wide")]
        plans += [_InputPlan(other, self._styles("signed", integers)) for other in self._other_sizes(sizes)]
        trials = [first, *self._usable(plans)]
        telling = self._telling_outputs(first)
        if len(telling) < len(self._names):
            telling = telling.union(*map(self._telling_outputs, trials[1:]))
        for style in itertools.islice(itertools.cycle(("unit", "signed")), _REDRAWS):
            for trial in self._usable(
                [_InputPlan(sizes, self._styles(style, integers))] if len(telling) < len(self._names) else []
            ):
                if more := self._telling_outputs(trial) - telling:
                    trials.append(trial)
                    telling |= more
        return trials

    def first(self) -> tuple[dict[str, int], str | None, Trial]:
        """Integers may be indices or lengths, which must be small."""
        bindings = [self._usual, *(dict.fromkeys(self._usual, size) for size in _SIZES_IF_REFUSED if self._usual)]
        errors = []
        for sizes, integers in itertools.product(bindings, (None, "index", "zero")):
            try:
                trial = self._run(_InputPlan(sizes, self._styles("signed", integers)))
                if misfit := self._misfit(trial):
                    raise ValueError(misfit)
                return sizes, integers, trial
            except Exception as error:
                errors.append(error)
        raise errors[0]


class _Quality(NamedTuple):
    """How well some inputs test a model. The earlier fields matter more."""

    has_telling_output: bool
    fits_declarations: bool
    is_finite: bool
    telling_outputs: int
    inputs_that_matter: int


class _FileTrials(_Trials):
    """For a user's model, whose inputs mean something."""

    def choose(self) -> list[Trial]:
        self._given, self._roles = corpus.given_inputs(self._model), Roles(self._model).styles()
        self._is_large = len(self._model.graph.node) > LARGE_NODES
        plan, first = self._best()
        others = [*self._with_double_batch(plan, first)] if self._given else self._made_up_others(plan)
        if is_quantised(self._model):
            short = [plan._replace(sizes=self._sizes(1, 3)), plan._replace(sizes=self._rebatched(plan, 1))]
            others += itertools.islice(
                self._usable([each for each in short for _ in range(_QUANTISED_TRIALS)]), _QUANTISED_TRIALS
            )
        return [first, *(each for each in others if self._is_finite(each) or not self._is_finite(first))]

    def _sizes(self, batch: int, length: int) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for _, _, dims in self._inputs:
            for axis, dim in enumerate(dims or ()):
                if isinstance(dim, str):
                    is_sum = "+" in dim or "total" in dim  # A decoder's mask covers the past tokens and the new.
                    is_colour = axis == 1 and len(dims or ()) == 4 and "chan" in dim.lower()
                    sizes.setdefault(dim, batch if axis == 0 else 3 if is_colour else 2 * length if is_sum else length)
        return sizes

    def _rebatched(self, plan: _InputPlan, batch: int) -> dict[str, int]:
        leading = [dims[0] for _, _, dims in self._inputs if dims and isinstance(dims[0], str)]
        return {**plan.sizes, **dict.fromkeys(leading, batch)}

    def _plans(self) -> Iterator[_InputPlan]:
        """The likely ones, then guesses."""
        bindings = [self._sizes(_BATCH, _LENGTH), self._usual, self._sizes(1, _LENGTH)]
        bindings += [self._sizes(batch, length) for length in _SIZES_IF_REFUSED for batch in (_BATCH, 1)]
        bindings += [dict.fromkeys(self._usual, size) for size in (3, 8, 32)]
        bindings = [each for at, each in enumerate(bindings) if each not in bindings[:at]]
        kinds = [
            ("signed", "positive"),
            ("positive", "signed"),
            ("unit", "index"),
            ("mask", "mask"),
            ("signed", "zero"),
        ]
        for sizes, (floats, integers) in itertools.product(bindings, kinds):
            words = {value.name: self._words() for value, dtype, _ in self._inputs if dtype == "object"}
            yield _InputPlan(
                sizes, self._styles(floats, integers) | (words if floats == "signed" else {}) | self._roles
            )
        for _ in range(_GUESSES_IF_LARGE if self._is_large else _GUESSES):
            styles = {value.name: self._guess(dtype, dims) for value, dtype, dims in self._inputs}
            yield _InputPlan(self._rng.choice(bindings[:4]), styles, self._rng.randrange(5))

    def _guess(self, dtype: str, dims: list[int | str] | None) -> Style:
        """A short input may be a shape, axes or scales. Those mostly follow from the shapes that are declared."""
        rng, count = self._rng, math.prod(map(usual_size, dims or ()))
        if count > 8 or dtype in ("bool", "object"):
            return rng.choice(("signed", "positive", "unit", "index", "zero", "mask"))
        graph = self._model.graph
        before, after = (
            [*map(usual_size, dims_of(each) or ())] or [1] for each in (graph.input[0], rng.choice(graph.output))
        )
        ratios = [(new + 0.01) / max(old, 1) for old, new in zip(before, after, strict=False)]
        choices: list[Sequence[float]] = [[0], [1], range(count), range(1, count + 1)]
        choices += [after, after[-count:], ratios, ratios[-count:]]
        choices += [[rng.choice((*before, *after)) for _ in range(count)], [rng.randint(0, 3) for _ in range(count)]]
        if not dtype.startswith("u"):
            choices.append([rng.randint(-2, 4) for _ in range(count)])
        styles: list[Style] = ["positive", "unit", *(tuple(each) for each in choices)]
        return rng.choice(styles)

    def _best(self) -> tuple[_InputPlan, Trial]:
        """Tries plans until the outputs are finite and depend on each input, or no longer improve."""
        read = set(read_in(self._model.graph))
        wanted = [value.name for value, _, _ in self._inputs if value.name in read and value.name not in self._given]
        best: tuple[_Quality, _InputPlan, Trial] | None = None
        first_error, stalled = None, 0
        plans = self._plans() if wanted else itertools.islice(self._plans(), 1)
        for plan in plans:
            try:
                trial = self._run(plan, self._given)
            except Exception as error:
                first_error = first_error or error
                continue
            self._is_large |= _has_large_inputs(trial)
            quality = self._quality(plan, trial, wanted)
            stalled = stalled + 1 if best and quality <= best[0] else 0
            best = best if stalled else (quality, plan, trial)
            patience = _PATIENCE_IF_LARGE if self._is_large else _PATIENCE
            if best and not all(best[0][:3]):
                patience *= 8
            if quality == (True, True, True, len(self._names), len(wanted)) or stalled >= patience:
                break
        if best is None:
            advice = (
                "check the .npz file" if self._given else "give inputs in an .npz file beside it, or sizes with --dim"
            )
            raise ValueError(f"it ran on none of the inputs tried; {advice}. onnxruntime said: {first_error}")
        return best[1:]

    def _is_finite(self, trial: Trial) -> bool:
        return all(values.finite_part(each).all() for each in values.tensors_in(self._names, trial.outputs).values())

    def _quality(self, plan: _InputPlan, trial: Trial, wanted: Sequence[str]) -> _Quality:
        telling, is_finite, fitting = len(self._telling_outputs(trial)), self._is_finite(trial), not self._misfit(trial)
        matter = sum(self._matters(name, plan, trial) for name in wanted) if telling and is_finite and fitting else 0
        return _Quality(telling > 0, fitting, is_finite, telling, matter)

    def _matters(self, name: str, plan: _InputPlan, trial: Trial) -> bool:
        """Whether other values for this input alone give other outputs. Fixed values were chosen as the valid ones."""
        if isinstance(plan.styles[name], tuple):
            return True
        others = {key: value for key, value in trial.inputs.items() if key != name}
        expected = values.tensors_in(self._names, trial.outputs)
        for again in self._usable([plan] * 3, others):
            if not np.array_equal(again.inputs[name], trial.inputs[name]):
                return bool(
                    values.Comparison(None, 0).differing_names(expected, values.tensors_in(self._names, again.outputs))
                )
        return False

    def _made_up_others(self, plan: _InputPlan) -> list[Trial]:
        """With other sizes, so that none can be built into the model unseen, and with other kinds of numbers."""

        def restyled(style: str) -> dict[str, Style]:
            return {name: style if own in ("signed", "positive") else own for name, own in plan.styles.items()}

        resized = [self._sizes(_BATCH + 1, _LENGTH - 2), self._rebatched(plan, _BATCH + 1), plan.sizes]
        others = [
            *itertools.islice(
                self._usable([plan._replace(sizes=each, styles=restyled("positive")) for each in resized]), 1
            )
        ]
        plans = [plan._replace(sizes=self._rebatched(plan, 1))] if self._usual else []
        if not self._is_large:
            plans += [plan._replace(styles=restyled(style)) for style in ("signed", "wide")]
            plans += [plan._replace(sizes=sizes) for sizes in self._other_sizes(plan.sizes)]
        return [*others, *self._usable(plans)]

    def _with_double_batch(self, plan: _InputPlan, first: Trial) -> Iterator[Trial]:
        """The user's inputs twice over, along the first axis, if its size is free."""
        free = [
            value.name
            for value, _, dims in self._inputs
            if dims and isinstance(dims[0], str) and dims[0] not in self._pinned
        ]
        doubled = {
            name: np.concatenate([each, each])
            for name, each in self._given.items()
            if name in free and isinstance(each, np.ndarray)
        }
        return self._usable([plan] if doubled else [], self._given | doubled)


def first_trial(model: ModelProto, session: Any, rng: Random) -> Trial:
    """On plain numbers and the usual sizes, with no search for better ones."""
    return _GeneratedTrials(model, session, rng, {}).first()[2]


def trials(model: ModelProto, session: Any, rng: Random, pinned: Mapping[str, int] = {}) -> list[Trial]:
    """Raises if the model runs on no inputs at all. `pinned` has the sizes that the user gave."""
    kind = _FileTrials if provenance.has(model, provenance.FROM_FILE) else _GeneratedTrials
    return kind(model, session, rng, pinned).choose()
