"""A campaign's account: a row for each pass and program that was asked for, with the reason if it got no verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from anyorder.fuzz.campaign.model_rows import FEW_PASSES
from anyorder.fuzz.campaign.state import CampaignState
from anyorder.fuzz.campaign.tallies import PassTally, ProgramTally
from anyorder.harness.account import Account, Need
from anyorder.harness.reports.diagnostic import plural

_MOST_DROPPED = 0.1
"""Programs are dropped for what they hold, so past this share whole features go untested."""
_NO_COINCIDENCE = 3
"""A pass that nobody named makes the run inconclusive once so many of its outputs, and most, got no verdict."""
_TOO_LATE = "the campaign ended before it was tested; raise --time or --programs"
_UNCONFIRMED = "it failed once, but a rerun or the compiled code did not confirm that; see the notes"


class CampaignAccount:
    """Fills an `Account` from a campaign's state.

    A pass or a program is judged if an output was compared by an oracle that passed its controls, or was validated
    by one that can do no more, or if it led to a finding.
    """

    def __init__(self, state: CampaignState, is_aimed: bool = False) -> None:
        self._state, self._tally = state, state.tally
        self._is_aimed = is_aimed
        """Such a campaign is meant to leave most passes and programs alone, so those get no rows."""
        self._named_passes = state.description.passes if state.identity.passes and not is_aimed else ()
        has_rows = len(state.description.passes) <= FEW_PASSES and not is_aimed
        self._passes_owed = state.description.passes if has_rows else self._named_passes
        """To each file that was named itself."""
        self.account = Account()
        if reason := state.description.inconclusive or state.inconclusive:
            self._leave("target", state.identity.target, reason, "required")
        if state.description.inconclusive:
            return
        self._add_failures()
        if state.corpus:
            self._add_corpus()
        else:
            self._add_generated()
        self._add_passes()

    def _leave(self, kind: str, name: str, why: str, need: Need, group: str = "") -> None:
        self.account.ask(kind, name, need, group)
        self.account.leave_unjudged(kind, name, why)

    def _is_reported(self, symptom_keys: Iterable[str]) -> bool:
        symptoms = self._state.symptoms
        return any(key in symptoms and symptoms[key].reported is not None for key in symptom_keys)

    def _add_failures(self) -> None:
        in_triage = self._state.in_triage
        for key, symptom in self._state.symptoms.items():
            if symptom.reported is not None:
                continue
            name = f"a failure ({key.rstrip(' |')})"
            if key in in_triage or not symptom.is_dismissed:
                self._leave(
                    "failure", name, "the campaign ended before it was confirmed; add --resume to continue", "required"
                )
            elif symptom.left_open:
                self._leave("failure", name, symptom.left_open, "required")

    def _add_generated(self) -> None:
        tally = self._tally
        judged = self._count_judged_programs()
        if tally.unusable:
            name = f"{plural(tally.dropped, 'generated program')} that could not be run even untransformed"
            is_too_many = tally.dropped > _MOST_DROPPED * tally.programs
            self._leave("program", name, _commonest(tally.unusable), "required" if is_too_many else "optional")
        if tally.unjudged:
            name = f"{plural(tally.unjudged.total(), 'generated program')} that a pass changed"
            is_most = tally.unjudged.total() > judged
            self._leave("program", name, _commonest(tally.unjudged), "required" if is_most else "optional")
        if judged:
            self.account.judge("program", plural(judged, "generated program"))
        elif not self._state.planned and self._state.identity.shard[1] > 1:
            self._leave(
                "program", "generated programs", "this shard was given no programs; raise --programs", "required"
            )
        elif not tally.programs and not tally.unusable:
            self._leave(
                "program", "generated programs", "the time ran out before one was run; raise --time", "required"
            )
        elif not (tally.unusable or tally.unjudged or tally.failed):
            self._leave(
                "program", plural(tally.programs, "generated program"), "no pass applied to any of them", "required"
            )

    def _count_judged_programs(self) -> int:
        tally = self._tally
        return tally.compared + tally.validated + (tally.failed if self._state.findings else 0)

    def _add_corpus(self) -> None:
        for name, program in self._state.corpus.items():
            judged = self._passes_judged_on(program)
            if not judged:
                self._add_unjudged_program(name, program)
                continue
            self.account.ask("program", name, self._need_of(program), program.group)
            self.account.judge("program", name)
            gaps = {each: why for each, why in program.unjudged.items() if each not in judged}
            if not program.group:
                gaps |= {each: _TOO_LATE for each in self._passes_owed if each not in program.tried}
            for each, why in gaps.items():
                need: Need = "required" if self._need_of(program) == "required" else "optional"
                self._leave("pass on a program", f"{each} on {name}", why, need)

    def _passes_judged_on(self, program: ProgramTally) -> set[str]:
        with_findings = {name for name, keys in program.symptoms.items() if self._is_reported(keys)}
        return program.compared | program.validated | with_findings

    def _need_of(self, program: ProgramTally) -> Need:
        if self._is_aimed:
            return "optional"
        return "most" if program.group else "required"

    def _add_unjudged_program(self, name: str, program: ProgramTally) -> None:
        need = self._need_of(program)
        if program.is_unusable:
            why = program.why_unusable
        elif program.unjudged:
            why = next(iter(program.unjudged.values()))
        elif program.symptoms:
            why = _UNCONFIRMED
        elif self._is_aimed:
            return
        elif program.tried:
            why = "no pass applied to it"
            # Passes that ran and rightly left a program alone do not make a whole folder's run inconclusive.
            need = "optional" if program.group else need
        elif self._state.identity.shard[1] > 1:
            why, need = "it was left to the other shards", "optional"
        else:
            why = _TOO_LATE
        self._leave("program", name, why, need, program.group)

    def _add_passes(self) -> None:
        for name in self._state.description.passes:
            tally = self._tally.passes.get(name, PassTally())
            is_named = name in self._named_passes
            judged, unjudged = tally.compared + tally.validated, tally.unjudged.total()
            if self._is_reported(tally.symptoms) or (judged and judged >= unjudged):
                self.account.judge("pass", name)
            elif unjudged:
                why = _commonest(tally.unjudged)
                if judged:
                    why = f"{unjudged:,} of the {judged + unjudged:,} programs that it changed got no verdict: {why}"
                is_no_coincidence = unjudged >= min(_NO_COINCIDENCE, self._tally.programs)
                self._leave("pass", name, why, "required" if is_named or is_no_coincidence else "optional")
            elif tally.symptoms:
                self._leave("pass", name, _UNCONFIRMED, "required" if is_named else "optional")
            elif not self._is_aimed:
                self._leave("pass", name, self._why_idle(name), "required" if is_named else "optional")
        if self._is_aimed and not self.account.judged:
            self._leave(
                "program", plural(self._tally.programs, "program"), "no pass applied to any of them", "required"
            )

    def _why_idle(self, name: str) -> str:
        programs = self._state.corpus.values()
        if programs and not any(name in program.tried for program in programs):
            return _TOO_LATE
        return "it applied to no program, so it was not tested"

    def what_was_compared(self) -> str:
        """For the last line."""
        programs = self._state.corpus.values()
        if programs:
            validated = sum(bool(each.validated and not each.compared) for each in programs)
            judged, asked = sum(bool(self._passes_judged_on(each)) for each in programs), len(programs)
        else:
            validated, judged, asked = self._tally.validated, self._count_judged_programs(), self._tally.programs
        if not judged:
            return f"compared nothing in {plural(asked, 'program')}" if asked else "compared nothing"
        passes = sum(row.kind == "pass" for row in self.account.judged)
        scope = f"{_share(passes, len(self._state.description.passes), 'pass')} on {_share(judged, asked, 'program')}"
        if validated and not any(each.compared for each in self._tally.passes.values()):
            return f"validated the outputs of {scope}, but compared no results"
        return (
            f"compared {scope}, of which {validated:,} were only validated, not run"
            if validated
            else f"compared {scope}"
        )


def _commonest(reasons: Counter[str]) -> str:
    return reasons.most_common(1)[0][0]


def _share(part: int, whole: int, noun: str) -> str:
    return plural(whole, noun) if part == whole else f"{part:,} of {plural(whole, noun)}"
