"""The adapter for a plug-in's class. It runs in the target's interpreter, and takes and gives plain data."""

from __future__ import annotations

import base64
import functools
import inspect
import itertools
import json
from collections.abc import Iterable, Mapping
from random import Random
from typing import Any

from anyorder_guest import Arranger, View, literal, loading, paused, place_in

from . import damage
from .members import CheckedDialect, Data, ProtocolError, Unfit, summary
from .oracle import Source, oracle_for
from .steps import option_values, pass_named
from .variants import PassSequence, Steps, run_variant

_MOST_CANDIDATES = 500


class Service:
    """Each public method answers the request whose `op` names it."""

    def __init__(self, dialect: CheckedDialect, settings: Data) -> None:
        self._dialect, self._folders = dialect, tuple(settings["folders"])
        self.describe_error = dialect.describe_error
        self._has_tried_members = dialect.is_built_in
        self._candidates: tuple[str | None, list[Any]] = None, []
        if dialect.has("configure"):
            dialect.raw.configure(settings["options"], [settings["root"], *settings["folders"]])

    def describe(self, passes: list[str], recorded: list[str], options: Mapping[str, Mapping[str, str]]) -> Data:
        """`recorded` are the user's own passes that a corpus names. `options` are those of the command, by pass."""
        dialect, left_out = self._dialect, {}
        for name in () if passes else recorded:
            try:
                pass_named(dialect, name, self._folders)
            except Exception as error:
                left_out[name] = f"the recorded corpus names this pass, but it cannot be imported: {summary(error)}"
        names = passes or list(dict.fromkeys([*dialect.passes, *(name for name in recorded if name not in left_out)]))
        for name in names:
            pass_named(dialect, name, self._folders).require_callable(options.get(name, {}))
        if not dialect.has("configure") and (unused := [name for name in options if name not in names]):
            raise ProtocolError(f"--option names {unused[0]}, which is not among the passes")
        with_rules = [name for name in names if name in dialect.passes and dialect.has("with_rules")]
        suffix = getattr(dialect.raw, "suffix", ".txt")
        return {
            "passes": names,
            "left_out": left_out,
            "rules": {name: _places(dialect.raw.rules(name)) for name in with_rules},
            "suffix": suffix,
            "suffixes": getattr(dialect.raw, "suffixes", [suffix]),
            "package": getattr(dialect.raw, "package", None),
            "effort": getattr(dialect.raw, "effort", {}),
            "members": [name for name in dir(dialect.raw) if not name.startswith("_") and dialect.has(name)],
        }

    def call(self, method: str, arguments: list[Any]) -> Data:
        return {"value": getattr(self._dialect.raw, method)(*arguments)}

    def generate(self, seed: int, lessons: list[str]) -> Data:
        return {"text": self._dialect.print(self._dialect.generate(seed, lessons))}

    def read(self, path: str) -> Data:
        return {"examples": list(map(self._example, self._dialect.read(path)))}

    def _example(self, example: Mapping[str, Any]) -> Data:
        inputs = example.get("inputs")
        return {
            "text": example["text"] if "text" in example else self._dialect.print(example["program"]),
            "name": str(example.get("name", "")),
            "passes": _named_passes(example.get("passes", ())),
            "setup": _named_passes(example.get("setup", ())),
            "inputs": None if inputs is None else json.dumps(inputs),
            "large": bool(example.get("large")),
        }

    def set_up(self, text: str, steps: list[Any]) -> Data:
        """The program as the earlier passes of its pipeline leave it."""
        pipeline = PassSequence(self._dialect, _as_steps(steps), self._folders)
        return {"text": self._dialect.print(pipeline.apply_passes(self._dialect.fresh(text), View(None)))}

    def admit(self, source: list[Any]) -> Data:
        oracle = oracle_for(self._dialect, Source(*source))
        if not self._has_tried_members:
            self._has_tried_members = True
            self._dialect.try_optional_members(oracle.source.text)
        return {"seconds": oracle.seconds}

    def check_listing(self, source: list[Any], presentation: Any) -> Data:
        """Runs the oracle on a listing that no pass has touched."""
        dialect, oracle = self._dialect, oracle_for(self._dialect, Source(*source))
        listed = dialect.print(dialect.present(dialect.fresh(oracle.source.text), Arranger(presentation)))
        return {"fault": oracle.fault_of_listing(listed)}

    def judge_saved(self, source: list[Any], text: str) -> Data:
        oracle = oracle_for(self._dialect, Source(*source))
        try:
            program = self._dialect.parse(text)
        except Exception as error:
            return {"failure": {"kind": "invalid", "message": summary(error)}}
        return oracle.judge(program)._asdict()

    def control(self, source: list[Any], attempt: int) -> Data:
        return {"control": damage.control(oracle_for(self._dialect, Source(*source)), attempt)}

    def failing_seed(self, source: list[Any], outputs: list[str]) -> Data:
        return {"found": oracle_for(self._dialect, Source(*source)).failing_seed(outputs)}

    def size(self, text: str) -> Data:
        if self._dialect.has("size"):
            return {"size": self._dialect.size(self._dialect.fresh(text))}
        return {"size": [len(self.show(text)["text"].splitlines())]}

    def show(self, text: str) -> Data:
        program = self._dialect.fresh(text)
        return {"text": self._dialect.show(program) if self._dialect.has("show") else text}

    def mutate(self, text: str, seed: int) -> Data:
        return {"text": self._dialect.print(self._dialect.mutate(self._dialect.fresh(text), Random(seed)))}

    def picture(self, text: str) -> Data:
        return self._dialect.picture(self._dialect.fresh(text))

    def smaller(self, text: str) -> Data:
        return {"count": len(self._candidates_of(text))}

    def candidate(self, text: str, position: int) -> Data:
        candidate = self._candidates_of(text)[position]
        if isinstance(candidate, functools.partial):
            candidate = None if (program := candidate()) is None else self._dialect.print(program)
        return {"text": candidate}

    def _candidates_of(self, text: str) -> list[Any]:
        """Each is printed at once, in case the class goes on to change it. A `partial` is called only if needed."""
        if self._candidates[0] != text:
            given = itertools.islice(self._dialect.programs("smaller", self._dialect.fresh(text)), _MOST_CANDIDATES)
            printed = [each if isinstance(each, functools.partial) else self._dialect.print(each) for each in given]
            self._candidates = text, printed
        return self._candidates[1]

    def hints(self, text: str, pass_name: str, options: Mapping[str, str]) -> Data:
        values = option_values(options)
        return {"hints": self._dialect.strings("hints", self._dialect.fresh(text), pass_name, values)}

    def export(self, text: str, pass_name: str, finding: Data) -> Data:
        options = option_values(finding["options"])
        passing = finding["passing"] and self._dialect.fresh(finding["passing"])
        files = self._dialect.export(
            self._dialect.fresh(text), pass_name, {**finding, "passing": passing, "options": options}
        )
        texts = {name: content for name, content in files.items() if isinstance(content, str)}
        data = {
            name: base64.b64encode(content).decode() for name, content in files.items() if isinstance(content, bytes)
        }
        return {"texts": texts, "data": data}

    def run(self, source: list[Any], steps: list[Any], presentation: Any) -> Data:
        return run_variant(self._dialect, Source(*source), _as_steps(steps), self._folders, presentation)


def _as_steps(steps: Iterable[Any]) -> Steps:
    return tuple((name, tuple(options.items())) for name, options in steps)


def _named_passes(passes: Any) -> list[tuple[str, dict[str, str]]]:
    """Each is given as a name, or as a name and its options."""
    if isinstance(passes, str):
        raise ProtocolError(f"read() must give a list of passes, not the text {passes!r}")
    listed = passes.items() if isinstance(passes, Mapping) else passes
    return [(each, {}) if isinstance(each, str) else (each[0], _literals(*each)) for each in listed]


def _literals(pass_name: str, options: Mapping[str, object]) -> dict[str, str]:
    texts = {name: text for name, value in options.items() if (text := literal(value)) is not None}
    if unfit := [name for name in options if name not in texts]:
        raise Unfit(
            f"the option {unfit[0]} of {pass_name} cannot be saved: it is an absolute path, or not a Python literal"
        )
    return texts


def _places(rules: Mapping[str, Any]) -> Data:
    codes = {name: getattr(inspect.unwrap(function), "__code__", None) for name, function in rules.items()}
    return {
        name: code and place_in(code.co_filename, code.co_firstlineno, rules[name].__qualname__, "rule")
        for name, code in codes.items()
    }


@functools.cache
def _service(settings_json: str) -> Service | None:
    """None if the name stands for no such class. It may then be passes on anyorder's own IR."""
    settings = json.loads(settings_json)
    named = loading.class_of(settings["plugin"])
    is_pass = any(base.__module__.startswith("anyorder.passes.") for base in getattr(named, "__mro__", ()))
    is_own_factory = settings["plugin"]["reference"].startswith(loading.OWN_PREFIX)
    if is_pass or not (isinstance(named, type) or is_own_factory):
        return None
    return Service(CheckedDialect(named()), settings)


def serve(request: Data) -> Data:
    """`settings` are the same in every request. The other keys are `op` and its arguments."""
    try:
        return _answer(**request)
    except ProtocolError as error:
        return {"protocol_error": str(error)}


def _answer(settings: str, op: str, **arguments: Any) -> Data:
    service = None
    try:
        service = _service(settings)
        if service is None:
            return {}
        if op != "run":
            with paused():
                answer: Data = getattr(service, op)(**arguments)
            return answer
    except (Exception, SystemExit) as error:
        reason = service.describe_error(error) if service else summary(error)
        return {"unusable": reason, "missing_module": error.name if isinstance(error, ModuleNotFoundError) else None}
    return service.run(**arguments)
