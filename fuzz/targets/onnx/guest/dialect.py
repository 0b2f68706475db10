"""ONNX as a `Dialect`."""

from __future__ import annotations

import base64
import functools
import importlib.util
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import Any

from onnx import ModelProto

from . import changes, order, picture, script, tools
from .editing import mutation, reduction
from .generating import generator
from .judging.inputs import symbolic_dimensions
from .judging.oracle import OracleOptions, Original
from .judging.values import Objection
from .optimising import Model, Output, ParsedModel, as_written, in_steady_order, no_output, optimised
from .storage import corpus, forms, provenance, weights

_WARM_UP = """<ir_version: 8, opset_import: ["" : 13]>
g (float[2] x) => (float[2] y) <float c = {1}> { d = Neg(c) y = Add(x, d) }"""
_MOST_SAVED_BYTES = 1 << 20
"""Of a model that is exported as a file of its own."""

Pass = Callable[[Model], Model]


@functools.lru_cache(maxsize=64)
def _original(text: str, seed: float, options: OracleOptions) -> Original:
    return Original(as_written(text).proto, Random(seed), options)


@functools.lru_cache(maxsize=64)
def _dependencies(text: str) -> list[order.Dependencies]:
    return order.dependencies_in(as_written(text).proto)


class Onnx:
    """The members of `Dialect`, and what `OnnxBackend` calls."""

    suffix = ".onnxtxt"
    suffixes = (".onnx", ".onnxtxt")
    viewing = staticmethod(order.viewing)

    def __init__(self) -> None:
        logging.disable(logging.CRITICAL)
        self._installed = [name for name in tools.TOOLS if importlib.util.find_spec(name)]
        self._options = OracleOptions()

    def configure(self, options: Mapping[str, str], folders: Sequence[str]) -> None:
        provenance.folders[:] = folders
        sizes = tuple((key.removeprefix("dim."), int(size)) for key, size in options.items() if key.startswith("dim."))
        tolerance = options.get("tolerance.relative")
        self._options = OracleOptions(sizes, None if tolerance is None else float(tolerance))

    def passes(self) -> dict[str, Pass]:
        return {name: functools.partial(optimised, name, None) for name in self._installed}

    def rules(self, name: str) -> dict[str, Any]:
        """It is asked before the guest is first forked, which is the time for a tool to load all that it needs."""
        self.compare(sample := self.parse(_WARM_UP), optimised(name, None, self.parse(_WARM_UP)), Random(0))
        _original(sample.text, 0, self._options).second_opinion.doubt(0)
        generator.generate(Random(0))
        return {rule: tools.code_of(each) for rule, each in tools.TOOLS[name].rules().items()}

    def with_rules(self, name: str, rules: list[str]) -> Pass:
        known = [*tools.TOOLS[name].rules(), *tools.TOOLS[name].extras()]
        if unknown := [rule for rule in rules if rule not in known]:
            raise LookupError(f"{name} has no rule {unknown[0]}; it has {', '.join(known)}")
        return functools.partial(optimised, name, rules)

    def as_pass(self, function: Callable[[ModelProto], object]) -> Pass:
        def apply(model: Model) -> Model:
            returned = function(given := model.filled())
            if returned is None or isinstance(returned, int):  # Many say whether, or how often, they changed it.
                return Output(given, model)
            if isinstance(returned, ModelProto):
                return Output(returned, model)
            return no_output(model, f"the function gave a {type(returned).__name__}; it must give a ModelProto or None")

        return apply

    def parse(self, text: str) -> ParsedModel:
        return ParsedModel(text)

    def print(self, model: Model) -> str:
        return forms.packed(model.proto)

    def show(self, model: Model) -> str:
        return forms.shown(in_steady_order(model.proto))

    def present(self, model: ParsedModel, arrange: Any) -> None:
        order.present(model.proto, arrange, _dependencies(model.text))

    def _objection(self, original: Original, after: Model) -> Objection | None:
        if not isinstance(after, Output):
            return original.judge(after.proto)
        if after.refusal:
            return Objection("undecided", after.refusal)
        if after.session is not None:
            return original.judge_session(after.session)
        return original.judge(after.proto, after.serialised)

    def compare(self, before: ParsedModel, after: Model, rng: Random) -> dict[str, str] | None:
        original = _original(before.text, rng.random(), self._options)
        if after is before or (objection := self._objection(original, after)) is None:
            return None
        return {"kind": objection.kind, "message": objection.message, "signature": objection.signature}

    def summary(self, model: Model) -> dict[str, int]:
        return model.operators

    def is_rewritten(self, before: Model, after: Output) -> bool:
        """Most tools add value infos or metadata to any model, and that tests no rule."""
        if after.source.operators != after.operators:
            return True
        return after.session is None and changes.contents(before.proto) != changes.contents(after.proto)

    def lessons(self, before: Model, after: Model) -> Iterator[str]:
        return changes.lessons(before.proto, after.proto)

    def traits(self, before: Model, after: Model) -> set[str]:
        return changes.traits(before.proto, after.proto)

    def generate(self, rng: Random, learnt: Sequence[str] = ()) -> Model:
        return Model(generator.generate(rng, [lesson.partition(": ")[2].split() for lesson in learnt]))

    def mutate(self, model: Model, rng: Random) -> Model:
        return Model(mutation.mutate(model.proto, rng))

    def size(self, model: Model) -> tuple[int, ...]:
        return reduction.size(model.proto)

    def smaller(self, model: Model) -> Iterator[Callable[[], Model | None]]:
        def candidate(make: reduction.Maker) -> Model | None:
            return None if (proto := make()) is None else Model(proto)

        return (functools.partial(candidate, each) for each in reduction.smaller(model.proto))

    def picture(self, model: Model) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
        return picture.picture(model.proto)

    def read_file(self, path: str) -> tuple[str, bool, list[str], list[str]]:
        """Its text, whether it is large, its inputs' free dimensions, and the inputs that its .npz file gives."""
        model = corpus.read(path)
        given = list(corpus.given_inputs(model))
        return self.print(Model(model)), corpus.is_large(model), symbolic_dimensions(model), given

    def extra_rules(self, names: Sequence[str]) -> list[str]:
        return [f"{name}:{rule}" for name in names if name in tools.TOOLS for rule in tools.TOOLS[name].extras()]

    def exported(self, text: str, seed: int, listings: Mapping[str, str], step: str, failure: Sequence[str]) -> Any:
        """The script, and each listing that holds none of the user's weights as a file, in base 64."""
        (kind, signature), original = failure, _original(text, Random(seed).random(), self._options)
        failing = self.parse(listings["failing"])
        numbers = [0] if kind in ("crash", "hang") else self._failing_trials(original, listings["failing"], step)
        trials = [original.trials[number] for number in numbers]
        fault = script.Fault(failing.proto, step, kind, signature, trials, original.comparison)
        models = {title: forms.parsed(each) for title, each in listings.items()}
        files = {
            title: weights.filled(each).SerializeToString()
            for title, each in models.items()
            if not weights.needs_file(each)
        }
        small = {
            title: base64.b64encode(data).decode() for title, data in files.items() if len(data) <= _MOST_SAVED_BYTES
        }
        return {"script": script.script(fault), "models": small}

    def _failing_trials(self, original: Original, text: str, step: str) -> list[int]:
        name, has_rules, rules = step.partition(":")
        if name in tools.TOOLS:
            output = optimised(name, rules.split("+") if has_rules else None, self.parse(text))
            if objection := self._objection(original, output):
                return [objection.trial]
        return original.defined_trials()
