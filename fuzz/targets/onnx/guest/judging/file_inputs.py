"""Chooses the inputs for a user's model: those that were given, or made-up ones that the model can use."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..graphs import dims_of, read_in, usual_size
from ..storage import corpus
from . import values
from .inputs import LARGE_NODES, SIZES_IF_REFUSED, InputPlan, Style, Trial, TrialMaker, has_large_inputs, is_quantised
from .roles import Roles

_BATCH, _LENGTH = 2, 7
"""For the first axis and the others. They differ, so that mixing up two axes shows."""
_LIKELY_STYLES = (
    ("signed", "positive"),
    ("positive", "signed"),
    ("unit", "index"),
    ("mask", "mask"),
    ("signed", "zero"),
)
"""For floats and for integers."""
_GUESSES, _GUESSES_IF_LARGE = 1500, 30
"""For a model that takes shapes, axes or limits as inputs. Most guesses are refused in microseconds."""
_PATIENCE, _PATIENCE_IF_LARGE = 12, 1
"""How many usable inputs in a row may be no better than the best, before the search ends."""
_QUANTISED_TRIALS = 6
"""A quantiser's rounding can go either way. Of many short inputs, some meet no such tie."""


class _Quality(NamedTuple):
    """How well some inputs test a model. The earlier fields matter more."""

    has_telling_output: bool
    fits_declarations: bool
    is_finite: bool
    telling_outputs: int
    inputs_that_matter: int


class FileTrials(TrialMaker):
    """For a user's model, whose inputs mean something."""

    def choose(self) -> list[Trial]:
        self._given, self._roles = corpus.given_inputs(self._model), Roles(self._model).styles()
        self._is_large = len(self._model.graph.node) > LARGE_NODES
        plan, first = self._best()
        self._is_misdeclared = bool(self._misfit(first))
        others = [*self._with_double_batch(plan)] if self._given else self._made_up_others(plan)
        if is_quantised(self._model):
            short = [plan._replace(sizes=self._sizes(1, 3)), plan._replace(sizes=self._rebatched(plan, 1))]
            repeated = [each for each in short for _ in range(_QUANTISED_TRIALS)]
            others += itertools.islice(self._usable(repeated), _QUANTISED_TRIALS)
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

    def _rebatched(self, plan: InputPlan, batch: int) -> dict[str, int]:
        leading = [dims[0] for _, _, dims in self._inputs if dims and isinstance(dims[0], str)]
        return {**plan.sizes, **dict.fromkeys(leading, batch)}

    def _plans(self) -> Iterator[InputPlan]:
        """The likely ones, then guesses."""
        bindings = [self._sizes(_BATCH, _LENGTH), self._usual, self._sizes(1, _LENGTH)]
        others = [self._sizes(batch, length) for length in SIZES_IF_REFUSED for batch in (_BATCH, 1)]
        others += [dict.fromkeys(self._usual, size) for size in (3, 8, 32)]
        bindings += filter(self._is_modest, others)
        bindings = [each for at, each in enumerate(bindings) if each not in bindings[:at]]
        words = {value.name: self._words() for value, dtype, _ in self._inputs if dtype == "object"}
        for sizes, (floats, integers) in itertools.product(bindings, _LIKELY_STYLES):
            styles = self._styles(floats, integers) | self._roles
            yield InputPlan(sizes, styles | words if floats == "signed" else styles)
        for _ in range(_GUESSES_IF_LARGE if self._is_large else _GUESSES):
            styles = {value.name: self._guess(dtype, dims) for value, dtype, dims in self._inputs}
            yield InputPlan(self._rng.choice(bindings[:4]), styles, self._rng.randrange(5))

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

    def _best(self) -> tuple[InputPlan, Trial]:
        """Tries plans until the outputs are finite and depend on each input, or no longer improve."""
        read = set(read_in(self._model.graph))
        wanted = [value.name for value, _, _ in self._inputs if value.name in read and value.name not in self._given]
        best: tuple[_Quality, InputPlan, Trial] | None = None
        first_error, stalled = None, 0
        for plan in itertools.islice(self._plans(), None if wanted else 1):
            try:
                trial = self._run(plan, self._given)
            except Exception as error:
                first_error = first_error or error
                continue
            self._is_large |= has_large_inputs(trial)
            quality = self._quality(plan, trial, wanted)
            stalled = stalled + 1 if best and quality <= best[0] else 0
            best = best if stalled else (quality, plan, trial)
            patience = _PATIENCE_IF_LARGE if self._is_large else _PATIENCE
            if best and not all(best[0][:3]):
                patience *= 8
            if quality == (True, True, True, len(self._names), len(wanted)) or stalled >= patience:
                break
        if best is None:
            advice = "check its .npz file" if self._given else "give inputs in an .npz file, or sizes with --dim"
            raise ValueError(f"it ran on none of the inputs tried; {advice}. onnxruntime said: {first_error}")
        return best[1:]

    def _is_finite(self, trial: Trial) -> bool:
        return all(values.finite_part(each).all() for each in values.tensors_in(self._names, trial.outputs).values())

    def _quality(self, plan: InputPlan, trial: Trial, wanted: Sequence[str]) -> _Quality:
        telling, is_finite, fitting = len(self._telling_outputs(trial)), self._is_finite(trial), not self._misfit(trial)
        matter = sum(self._matters(name, plan, trial) for name in wanted) if telling and is_finite and fitting else 0
        return _Quality(telling > 0, fitting, is_finite, telling, matter)

    def _matters(self, name: str, plan: InputPlan, trial: Trial) -> bool:
        """Whether other values for this input alone give other outputs. Fixed values were chosen as the valid ones."""
        if isinstance(plan.styles[name], tuple):
            return True
        others = {key: value for key, value in trial.inputs.items() if key != name}
        expected = values.tensors_in(self._names, trial.outputs)
        for again in self._usable([plan] * 3, others):
            if not np.array_equal(again.inputs[name], trial.inputs[name]):
                got = values.tensors_in(self._names, again.outputs)
                return bool(values.Comparison(least_scale=0).differing_names(expected, got))
        return False

    def _made_up_others(self, plan: InputPlan) -> list[Trial]:
        """With other sizes, so that none can be built into the model unseen, and with other kinds of numbers."""

        def restyled(style: str) -> dict[str, Style]:
            return {name: style if own in ("signed", "positive") else own for name, own in plan.styles.items()}

        resized = [self._sizes(_BATCH + 1, _LENGTH - 2), self._rebatched(plan, _BATCH + 1), plan.sizes]
        larger = self._usable([plan._replace(sizes=each, styles=restyled("positive")) for each in resized])
        others = list(itertools.islice(larger, 1))
        plans = [plan._replace(sizes=self._rebatched(plan, 1))] if self._usual else []
        if not self._is_large:
            plans += [plan._replace(styles=restyled(style)) for style in ("signed", "wide")]
            plans += [plan._replace(sizes=sizes) for sizes in self._other_sizes(plan.sizes)]
        return [*others, *self._usable(plans)]

    def _with_double_batch(self, plan: InputPlan) -> Iterator[Trial]:
        """The user's inputs twice over, along the first axis, if its size is free."""
        doubled = {}
        for value, _, dims in self._inputs:
            is_free = dims and isinstance(dims[0], str) and dims[0] not in self._pinned
            if is_free and isinstance(array := self._given.get(value.name), np.ndarray):
                doubled[value.name] = np.concatenate([array, array])
        return self._usable([plan] if doubled else [], self._given | doubled)
