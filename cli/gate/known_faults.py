"""Looking behind a campaign's known findings for new faults.

A campaign reports one program for each cause that it can tell apart, and two wrong results of one pass often look
alike. So all the other failing programs of that pass are run on the base too.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from anyorder.cli.gate.failing_cases import CaseOutcome, run_cases, save_case
from anyorder.cli.gate.side_process import call_in
from anyorder.cli.gate.tasks import ComparedFinding
from anyorder.cli.gate.trees import Trees
from anyorder.fuzz.judge.failures import BY_PRESENTATION
from anyorder.fuzz.model import Dependence, Evidence, TargetSpec
from anyorder.harness.checks.checking import is_note
from anyorder.harness.errors import UsageError
from anyorder.harness.findings import Finding

_MAX_CONFIRMED = 5  # For one pass. Each costs a blame and a replay, and the first nearly always settles it.
_ADVICE = "fix this finding, or accept it with a new reason"


@dataclass(frozen=True)
class KnownFaults:
    """`compare` holds a finding of the head against the base, and gives None for a fluke."""

    spec: TargetSpec
    trees: Trees
    is_strict: bool
    compare: Callable[[Finding], ComparedFinding | None]

    def look_behind(self, compared: Sequence[ComparedFinding], failures: Sequence[Evidence]) -> list[ComparedFinding]:
        """The same findings, each known one marked if it may hide a fault, and the new ones found behind them."""
        with_new = {each.finding.pass_name for each in compared if each.is_new}
        known = [each for each in compared if not each.is_new]
        cases = [each for each in failures if known and each.failure.pass_name not in with_new]
        try:
            on_base = self._on_base([each for each in cases if each.failure.signature != BY_PRESENTATION])
        except UsageError as error:
            why = f"the other programs that it breaks could not be run on the base ({error}); {_ADVICE}"
            return [each if each.is_new else replace(each, may_hide=why) for each in compared]
        results = list(compared)
        for name in dict.fromkeys(case.failure.pass_name for case, _ in on_base):
            # Failures of several passes have one finding if they share a line.
            cover = next((each for each in known if each.finding.pass_name == name), known[0])
            behind = self._in_one_pass(cover, [pair for pair in on_base if pair[0].failure.pass_name == name])
            if behind.is_new:
                results.append(behind)
            elif behind.may_hide:
                results = [behind if each is cover else each for each in results]
        return results

    def _on_base(self, cases: Sequence[Evidence]) -> list[tuple[Evidence, CaseOutcome]]:
        try:
            outcomes = call_in(self.trees.base, self.trees, run_cases, self.spec, cases) if cases else []
        except UsageError:  # A sequence of passes may hold one that the branch added.
            alone = [each for each in cases if len(each.case.steps) == 1]
            if len(alone) in (0, len(cases)):
                raise
            return self._on_base(alone)
        return list(zip(cases, outcomes, strict=True))

    def _in_one_pass(self, known: ComparedFinding, on_base: Sequence[tuple[Evidence, CaseOutcome]]) -> ComparedFinding:
        """A new finding of this pass, or else the known one."""
        suspects = [case for case, outcome in on_base if outcome.is_right]
        suspects.sort(key=lambda each: (each.dependence != Dependence.NOTHING, len(each.case.subject.text)))
        for case in suspects[:_MAX_CONFIRMED]:
            saved = call_in(self.trees.head, self.trees, save_case, self.spec, case, self.trees.scratch / "campaign")
            if saved is None or is_note(saved, self.is_strict):
                continue
            compared = self.compare(self.trees.at_head(saved, self.trees.head))
            if compared is not None and compared.is_new:
                return compared
        if any(each.failure.kind != "divergent" for each in suspects[_MAX_CONFIRMED:]):
            why = (
                f"{len(suspects):,} programs failed on this branch and not on the base, "
                "but the first few were not confirmed on replay"
            )
            return replace(known, may_hide=f"{why}; {_ADVICE}")
        wrong = [(case, outcome) for case, outcome in on_base if outcome.wrong_result]
        if 2 * self._count_changed_results(wrong) > len(wrong):
            why = (
                "most programs that the base gets wrong now get a different wrong result, "
                "so there may be a second fault"
            )
            return replace(known, may_hide=f"{why}; {_ADVICE}")
        return known

    def _count_changed_results(self, wrong: Sequence[tuple[Evidence, CaseOutcome]]) -> int:
        """The campaign's own message may be that of an earlier stage, so the head runs the same cases again."""
        differing = [(case, outcome) for case, outcome in wrong if case.failure.message != outcome.wrong_result]
        if not differing:
            return 0
        at_head = call_in(self.trees.head, self.trees, run_cases, self.spec, [case for case, _ in differing])
        pairs = zip(at_head, (outcome for _, outcome in differing), strict=True)
        return sum(now.wrong_result not in ("", before.wrong_result) for now, before in pairs)
