"""What a DaCe maintainer needs of a finding: the reduced SDFG, a script and a report, none of which needs anyorder."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from anyorder.fuzz.judge.failures import BY_PRESENTATION
from anyorder.fuzz.model import SETUP, CaseVariant, Dependence, Evidence, Failure, Unusable
from anyorder.fuzz.targets.dace.host import corpus, script
from anyorder.fuzz.targets.dace.host.baseline import Baseline
from anyorder.fuzz.targets.dace.host.compiled import tolerance_of
from anyorder.fuzz.targets.dace.host.marks import DIES, IN_THE_MATCHER, SWALLOWED, UNCOMPILABLE, needs_compiler
from anyorder.fuzz.targets.dace.host.reading import helpers_of
from anyorder.fuzz.targets.dace.host.session import Data
from anyorder.harness.findings import Place
from anyorder.harness.reports.bug_report import Block, BugReport, CodeBlock

SCRIPT_FILE, REPORT_FILE = "reproduce.py", "report.md"

_HANG_SECONDS = 120
"""By the clock, on a machine that may be slower. A reduced SDFG takes a pass well under a second."""
_EXPECTED = {
    "crash": "No exception. A pass that cannot handle a valid SDFG leaves it as it is.",
    "hang": "The pass ends.",
    "invalid": "A valid SDFG, as the input is.",
    "wrong": "The same results as from the untransformed SDFG.",
    "race": "No data race: a write and any other access to the same element keep their order.",
    "divergent": "The same output in every process.",
}
_COMPILES = "A valid SDFG that compiles and runs, as the input does."
"""Said only where DaCe was seen to compile the input."""
_EFFECTS = {
    "hang": "does not terminate",
    "invalid": "turns a valid SDFG into an invalid one",
    "wrong": "changes the results of an SDFG",
    "race": "introduces a data race",
    "divergent": "is not deterministic",
}
_WHEN = {
    "any": "In every run.",
    "varies": "In some runs: it depends on the order of a set, which changes from process to process.",
    "latent": "With the nodes, edges and containers in the order saved here. The same graph in another order passes.",
    "uncontrolled": "In some runs, for a reason other than the order of a set.",
}
_WHEN_STEADY = "It depends on the order of a set, which is the same in every process today but is not guaranteed."
# The IR numbers its nodes, as in "n6 (augassign)", and tags its errors, as in "[undefined]". DaCe does neither.
_NUMBERED, _TAG = re.compile(r"\b[ns]\d+ \(((?:[^()]|\([^()]*\))*)\)"), re.compile(r" \[[a-z-]+\]$")


@dataclass(frozen=True)
class Export:
    """Writes one finding's files."""

    evidence: Evidence
    query: Callable[[CaseVariant, Data], Data]
    """Asks the guest about the finding's case in a variant."""
    baseline: Baseline
    versions: Mapping[str, str]
    compiled: Failure | None
    """How the output fails when DaCe compiles and runs it, if it does."""
    difference: str = ""
    """Where two outputs first differ."""

    def files(self) -> dict[str, str]:
        files = {script.SDFG_FILE: _indented(self._built), SCRIPT_FILE: self._script(), REPORT_FILE: self._report()}
        if self._other is not None:
            files[script.SWAPPED_FILE] = _indented(self._other.built)
        return files | {f"{script.CARRIED}{name}.py": text for name, text in self._built["modules"].items()}

    @cached_property
    def _built(self) -> Data:
        return self.query(self.evidence.failing, {"op": "export"})

    @cached_property
    def _other(self) -> script.OtherOrder | None:
        passing, swap = self.evidence.passing, self.evidence.reported.swap
        if passing is None or self.evidence.dependence is not Dependence.PRESENTATION:
            return None
        built = self.query(passing, {"op": "export"})
        if swap is None:
            return script.OtherOrder(built, "Built in another order", "Built in the order of input.sdfg")
        orders = [(swap.second, swap.first), (swap.first, swap.second)]
        return script.OtherOrder(built, *(f"With {a} before {b} among the {swap.kind}" for a, b in orders))

    @cached_property
    def _races(self) -> Data:
        if self.evidence.failure.kind == "race" and self.compiled is None:
            with contextlib.suppress(Unusable):
                symbols = self.baseline.inputs["symbols"]
                return self.query(self.evidence.failing, {"op": "new_races", "symbols": symbols})
        return {"races": {}}

    @property
    def _is_steady(self) -> bool:
        """Whether it takes another order of a set, which no hash seed brings about."""
        return self.evidence.reported.order == "latent" and self.evidence.dependence is Dependence.ORDER

    def _title(self) -> str:
        failure, finding = self.evidence.failure, self.evidence.reported
        steps = [step.name for step in self.evidence.case.steps if step.match != SETUP]
        error = failure.error or failure.signature  # A process that died raised nothing.
        if IN_THE_MATCHER in failure.marks and len(steps) > 1:
            return f"{steps[-2]} leaves an SDFG on which pattern matching raises {error}"
        culprit = self._culprit()
        driver = "generate_code" if steps[-1] == "codegen" else steps[-1].rpartition(":")[2]
        name = driver if culprit in ("", "codegen", driver) else f"{culprit} (in {driver})"
        if finding.kind == "crash" and driver == "generate_code" and name != driver:
            name, effect = culprit, f"makes generate_code raise {error} on a valid SDFG"
        elif finding.kind == "crash":
            where = " in can_be_applied" if SWALLOWED in failure.marks and IN_THE_MATCHER not in failure.marks else ""
            effect = f"raises {error}{where} on a valid SDFG"
        elif self.compiled is not None and UNCOMPILABLE in self.compiled.marks:
            effect = "leaves an SDFG that cannot be compiled and called as before"
        else:
            effect = _EFFECTS["wrong" if self.compiled is not None else finding.kind]
        if failure.signature == BY_PRESENTATION:
            effect = "gives different SDFGs"
        condition = ", depending on the order in which the graph was built" if self._other is not None else ""
        return f"{name} {effect}{condition}"

    def _culprit(self) -> str:
        """The innermost pass or transformation that can be told to be at fault."""
        failure, helpers = self.evidence.failure, helpers_of(self.evidence)
        if self._built["calls"][-1]["kind"] in ("pattern", "subgraph", "function"):
            return failure.pass_name
        if failure.kind != "crash" and len(helpers) == 1:
            return helpers[0]
        # An analysis only hands the order on to the pass that trusts it.
        readers = [place for place in self.evidence.reported.blame if "analysis" not in Path(place.file).parts]
        return next(filter(None, map(_pass_at, (*failure.places, *readers))), failure.pass_name)

    def _actual(self) -> list[str]:
        said = [*self._races["races"].values()] or [_TAG.sub("", _NUMBERED.sub(r"\1", self.evidence.failure.message))]
        if self.compiled is not None and self.compiled.message != self.evidence.failure.message:
            said.append(f"Compiled by DaCe: {self.compiled.message}")
        return said

    def _script(self) -> str:
        failure = self.evidence.failure
        is_comparison = failure.kind == "divergent" and failure.signature != BY_PRESENTATION
        rerun: script.Rerun = ""
        if is_comparison:
            rerun = "" if self._is_steady else "until it differs"
        elif self.evidence.reported.order not in ("any", "latent"):
            rerun = "until it fails"
        elif self.compiled is not None and DIES in self.compiled.marks:
            rerun = "in a child"
        folders = [os.path.relpath(folder) for folder in self._built["folders"]]
        return script.write(
            [f"DaCe {self.versions['dace']}: {self._title()}.", *self._actual()],
            self._built,
            self._assertion(),
            rerun=rerun,
            unmasks=SWALLOWED in failure.marks,
            other=None if is_comparison else self._other,
            folders=["." if folder.startswith("..") else folder for folder in folders],
        )

    def _assertion(self) -> script.Assertion:
        failure, generates_code = self.evidence.failure, self._built["calls"][-1]["kind"] == "codegen"
        if failure.kind == "divergent" and self._is_steady:
            advice = f"The order of this set is the same in every process today. See {REPORT_FILE} for the other order."
            return script.cannot_tell(advice, generates_code)
        if failure.kind == "divergent":
            is_by_listing = failure.signature == BY_PRESENTATION
            return script.same_in_both_orders() if is_by_listing else script.prints(generates_code)
        if failure.kind == "hang":
            return script.hangs(_HANG_SECONDS)
        if failure.kind == "race" and self.compiled is None:
            if not (containers := sorted(self._races["races"], key=lambda name: name != failure.container)):
                return script.cannot_tell("DaCe alone cannot show this race. Look for it in output.sdfg.")
            return script.races(containers[0], self.baseline.inputs["symbols"], self._races["source"])
        if needs_compiler(failure):
            return script.differs(self.baseline.inputs, tolerance_of(self.baseline))
        return script.raises(failure.error, generates_code)

    def _report(self) -> str:
        finding, subject, other = self.evidence.reported, self.evidence.case.subject, self._other
        actual = [*self._actual(), self.difference] if self.difference else self._actual()
        orders = f"fails with:  {finding.failing_order}\npasses with: {finding.passing_order}"
        if other is not None:
            orders = f"{other.failing}: fails\n{other.passing}: passes ({script.SWAPPED_FILE})"
        when: list[Block] = [_WHEN_STEADY if self._is_steady else _WHEN[finding.order]]
        if finding.failing_order or other:
            when.append(CodeBlock(orders))
        steps: list[Block] = [
            CodeBlock(f"python {SCRIPT_FILE}", "sh"),
            f"It exits with 1 if the bug is there, and with 2 if it could not tell. The input is also in "
            f"{script.SDFG_FILE}.",
        ]
        if subject.format == corpus.PYTHON:
            steps += ["That SDFG was made from this program:", CodeBlock(subject.text, "python")]
        report = BugReport(
            title=self._title(),
            steps=steps,
            expected=[_COMPILES if finding.kind == "invalid" and self.compiled else _EXPECTED[finding.kind]],
            actual=[CodeBlock("\n".join(actual))],
            when=when,
            places=finding.blame,
            versions=self.versions,
        )
        return report.to_markdown()


def _indented(built: Data) -> str:
    return json.dumps(json.loads(built["sdfg"]), indent=1) + "\n"


def _pass_at(place: Place) -> str:
    """The name of the pass or transformation whose class holds a line, if one does."""
    with contextlib.suppress(OSError, SyntaxError):
        for node in ast.parse(Path(place.file).read_bytes()).body:
            if isinstance(node, ast.ClassDef) and node.lineno <= place.line <= (node.end_lineno or 0):
                methods = {each.name for each in node.body if isinstance(each, ast.FunctionDef)}
                return node.name if methods & {"apply", "apply_pass"} else ""
    return ""
