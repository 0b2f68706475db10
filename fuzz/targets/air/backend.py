"""What every target shares whose programs are, or can be lifted to, our IR."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from anyorder import ir
from anyorder.fuzz.backend import Backend, Sweep
from anyorder.fuzz.controls import Control
from anyorder.fuzz.generate import ALL_FEATURES, generate
from anyorder.fuzz.model import IR, Case, Evidence, Failure, RunResult, Subject, Unusable
from anyorder.fuzz.targets.air.edits import EDITS, Edit
from anyorder.fuzz.targets.air.listing import unlisted
from anyorder.fuzz.targets.air.oracle import STEP_BUDGET, HiddenChange, Oracle, inputs_for, parsed
from anyorder.fuzz.targets.air.regions import cutouts, inner_graphs
from anyorder.fuzz.targets.air.tidy import scopes_in, tidy
from anyorder.fuzz.targets.air.traits import traits

_REMEMBERED_ORACLES = 80
"""More than the programs of one batch."""
_FURTHER_INPUTS = {HiddenChange.IN_DERIVATION: 64, HiddenChange.IN_IDLE_STATE: 12}
"""Sets of inputs for an output that may be right by luck. A state that no inputs reach is common, and no fault."""
_FURTHER_STEPS = 20_000
"""Of the interpreter, for all those sets together. A long run meets many values with each."""
_SEEDS_FOR_SIZES = 8
_LIFTED_SHARE = 0.1
"""Of both, for a program in a library's own format. Sound passes often rewrite its code, and it has many turns."""
_ID = re.compile(r"\b[ns]\d+\b|^\s*start .*\n", re.MULTILINE)
# An edit is made blindly, so it can meet any shape of program, also one that an earlier edit in its run has broken.
_MISFIRE = (ir.IRError, LookupError, ValueError)


class IRBackend(Backend):
    """Brings the generator, the interpreter as the oracle, and the reducer's edits."""

    text_suffix = ".air"
    costly_features: ClassVar[frozenset[str]] = frozenset()
    """The generator's features that make this target several times slower. Only one program in four may have them."""
    trusts_summaries: ClassVar[bool] = False
    """Whether outer memlets must cover the real accesses and carry their WCR, before and after every pass."""
    _known_oracles: Sequence[tuple[Subject, Oracle | None]] = ()

    def features(self) -> frozenset[str] | None:
        """The generator's features that this target can take, or None for all."""
        return None

    def reference(self, subject: Subject) -> Subject | None:
        """The untransformed subject as IR, with its inputs, for the interpreter to compare outputs with.

        None leaves every verdict to `read`. May raise `Unusable`. It is called once for each subject.
        """
        return subject if subject.format == IR else None

    def converted_input(self, result: RunResult) -> str | None:
        """The program that a run's passes were given, as IR, if the target converts it to a format of its own."""
        return None

    def make_program(self, seed: int, lessons: Sequence[str] = ()) -> Subject:
        allowed = self.features()
        features = frozenset(feature for feature in ALL_FEATURES if allowed is None or feature in allowed)
        features -= self.costly_features if seed % 4 else frozenset()
        return Subject(ir.to_text(generate(seed, features).program), inputs={"seed": seed})

    def corpus_suffixes(self) -> tuple[str, ...]:
        return (self.text_suffix,)

    def load(self, path: Path) -> list[Subject]:
        try:
            return [Subject(ir.to_text(ir.load(path)))]
        except ir.IRError as error:
            raise Unusable(str(error).removeprefix(f"{path}: ")) from error

    def check_stored(self, subject: Subject) -> None:
        if subject.format == IR:
            try:
                ir.parse(subject.text)
                ir.Inputs.from_data(subject.inputs)
            except ir.IRError as error:
                raise ValueError(str(error)) from error

    def oracle_for(self, subject: Subject, like: Subject | None = None) -> Oracle | None:
        for known, oracle in reversed(self._known_oracles):
            if known == subject:
                return oracle
        reference, model = self.reference(subject), like and self.oracle_for(like)
        budget = model.budget if model else STEP_BUDGET  # A change can make a loop endless.
        oracle = Oracle(reference, summaries=self.trusts_summaries, budget=budget) if reference else None
        self._known_oracles = [*self._known_oracles[-_REMEMBERED_ORACLES:], (subject, oracle)]
        return oracle

    def judge_output(self, subject: Subject, program: str) -> Failure | None:
        # Most runs change nothing, and a program on which all are such need never be interpreted.
        if subject.format == IR and (program == subject.text or unlisted(program) == unlisted(subject.text)):
            return None
        oracle = self.oracle_for(subject)
        return oracle.judge(program) if oracle else None

    def controls(self, subject: Subject) -> Sequence[Control] | None:
        oracle = self.oracle_for(subject)
        return oracle.controls() if oracle else ()

    def failing_seed(self, subject: Subject, outputs: Mapping[str, RunResult]) -> tuple[str, int] | None:
        first = self.oracle_for(subject)
        if first is None:
            return None
        given = {output: self.converted_input(result) for output, result in outputs.items()}
        doubts = {output: first.doubt(output, given[output]) for output in outputs}
        # Two elements can be the same one at just these sizes, and then not even a derivation tells them apart.
        if resized := self._resized(subject, first):
            for output in outputs:
                if resized.judge(output):
                    return output, resized.reference.seed
                if doubts[output] is not HiddenChange.IN_DERIVATION:
                    doubts[output] = resized.doubt(output, given[output]) or doubts[output]
        share = 1 if subject.format == IR else _LIFTED_SHARE
        for attempt in range(1, 1 + int(share * _FURTHER_STEPS / first.expected.steps)):
            doubts = {text: each for text, each in doubts.items() if each and attempt <= share * _FURTHER_INPUTS[each]}
            if not doubts:
                break
            oracle = None
            with suppress(Unusable):
                oracle = self.oracle_for(subject.with_seed(subject.seed + attempt), like=subject)
            if oracle is None:
                continue
            for output, doubt in doubts.items():
                if oracle.judge(output):
                    return output, subject.seed + attempt
                if doubt is HiddenChange.IN_IDLE_STATE:
                    doubts[output] = oracle.doubt(output, given[output])
        return None

    def _resized(self, subject: Subject, first: Oracle) -> Oracle | None:
        """With as many as possible of the made-up symbols changed. Only a program in our own format has such."""
        if subject.format != IR or not first.inputs.symbols or first.expected.steps > _FURTHER_STEPS:
            return None
        others = [subject.with_seed(subject.seed + attempt) for attempt in range(1, 1 + _SEEDS_FOR_SIZES)]
        changed = [
            len(inputs_for(first.program, each).symbols.items() - first.inputs.symbols.items()) for each in others
        ]
        with suppress(Unusable):
            if max(changed):
                return self.oracle_for(others[changed.index(max(changed))], like=subject)
        return None

    def original_text(self, subject: Subject) -> str | None:
        oracle = self.oracle_for(subject)
        return oracle.reference.text if oracle else None

    def listing_free(self, program: str) -> object:
        return super().listing_free(_ID.sub("", program))

    def with_inputs(self, subject: Subject) -> Subject:
        oracle = self.oracle_for(subject)
        return replace(subject, inputs={**subject.inputs, **oracle.inputs.to_data()}) if oracle else subject

    def finding_hints(self, evidence: Evidence) -> list[str]:
        oracle = self.oracle_for(evidence.case.subject)
        if evidence.failure.kind == "wrong" and oracle and oracle.tolerance:
            return [f"results were compared with a relative tolerance of {oracle.tolerance}"]
        return []

    def traits_of(self, evidence: Evidence) -> frozenset[str]:
        return traits(*evidence.texts_around(self.original_text(evidence.case.subject)), evidence.failure)

    def case_size(self, case: Case) -> tuple[int, ...]:
        if case.subject.format != IR:
            return super().case_size(case)
        try:
            program = parsed(case.subject.text)
        except ir.IRError as error:
            raise Unusable(str(error)) from error
        states, steps = program.all_states(), sum(2 if step.match is None else 1 for step in case.steps)
        edges = sum(len(state.edges()) for state in states)
        return program.node_count(), 0, len(states), steps, edges, len(case.subject.text)

    def cut_outs(self, case: Case, changes: Mapping[str, list[int]]) -> Iterable[Case]:
        if case.subject.format != IR:
            return
        program = parsed(case.subject.text)
        for region, received in cutouts(program, inputs_for(program, case.subject), changes):
            # Made-up arrays are simpler, but an index array or a branch may need what the region really received.
            for inputs in ({"symbols": received.symbols}, received.to_data()):
                yield _with_program(case, region, inputs={**case.subject.inputs, **inputs})

    def sweeps(self) -> Iterable[Sweep]:
        def inner(case: Case) -> list[ir.Graph]:
            return list(inner_graphs(parsed(case.subject.text))) if case.subject.format == IR else []

        yield Sweep(lambda case: len(inner(case)), lambda case, at: _with_program(case, inner(case)[at][0]), False)
        yield from (Sweep(partial(self._places, edit), partial(self._edited, edit), edit.in_bulk) for edit in EDITS)

    def _symbols(self, case: Case) -> Mapping[str, int | float]:
        oracle = self.oracle_for(case.subject)
        return oracle.inputs.symbols if oracle else {}

    def _places(self, edit: Edit, case: Case) -> int:
        if case.subject.format != IR:
            return 0
        return sum(1 for _ in edit.actions(ir.Editor(parsed(case.subject.text)), self._symbols(case)))

    def _edited(self, edit: Edit, case: Case, chosen: slice) -> Case | None:
        editor = ir.Editor(parsed(case.subject.text).copy())
        scopes = scopes_in(editor.program)
        with suppress(*_MISFIRE):
            for action in list(edit.actions(editor, self._symbols(case)))[chosen]:
                action()
            tidy(editor, scopes)
            ir.validate(editor.program)
            return _with_program(case, editor.program)
        return None


def _with_program(case: Case, program: ir.Graph, inputs: Mapping[str, object] | None = None) -> Case:
    return replace(case, subject=replace(case.subject, text=ir.to_text(program), inputs=inputs or case.subject.inputs))
