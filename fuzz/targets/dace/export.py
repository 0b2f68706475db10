"""What a DaCe maintainer needs of a finding: the reduced SDFG, a script and a report, none of which needs anyorder."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

import networkx as nx

from anyorder import ir
from anyorder.fuzz.model import Evidence, Failure
from anyorder.fuzz.targets.air.oracle import parsed
from anyorder.fuzz.targets.dace import corpus, script
from anyorder.fuzz.targets.dace.baseline import Baseline
from anyorder.fuzz.targets.dace.compiled import UNCOMPILABLE, tolerance_of
from anyorder.fuzz.targets.dace.guest import Data
from anyorder.fuzz.targets.dace.reading import SWALLOWED
from anyorder.harness.findings import Finding

SCRIPT_FILE, REPORT_FILE = "reproduce.py", "report.md"

_HANG_SECONDS = 120
_EXPECTED = {
    "crash": "No exception. A pass that cannot handle a valid SDFG leaves it as it is.",
    "hang": "The pass ends.",
    "invalid": "A valid SDFG that compiles, as the input does.",
    "wrong": "The same results as from the untransformed SDFG.",
    "race": "Accesses to one element, one of them a write, stay in the order that they had.",
    "divergent": "The same output in every process.",
}
_WHEN = {
    "any": "In every run.",
    "varies": "In some runs: it depends on the order of a set, which changes from process to process.",
    "latent": "With the nodes, edges and containers in the order saved here. The same graph in another order passes.",
    "uncontrolled": "In some runs, for a reason other than the order of a set.",
}


@dataclass(frozen=True)
class Export:
    evidence: Evidence
    built: Data
    baseline: Baseline
    versions: Mapping[str, str]
    compiled: Failure | None
    """How the output fails when DaCe compiles and runs it, if it does."""

    @property
    def finding(self) -> Finding:
        assert self.evidence.finding is not None
        return self.evidence.finding

    def files(self) -> dict[str, str]:
        text = self._script()
        sdfg = json.dumps(json.loads(self.built["sdfg"]), indent=1) + "\n"
        return {script.SDFG_FILE: sdfg, SCRIPT_FILE: text, REPORT_FILE: self._report()}

    def _script(self) -> str:
        failure = self.evidence.failure
        heading = [
            f"DaCe {self.versions['dace']}: {self.finding.summary}.",
            failure.message,
            "This script fails while the bug is there.",
        ]
        is_steady = self.finding.order in ("any", "latent")
        rerun = "differs" if failure.kind == "divergent" else "" if is_steady else "fails"
        return script.write(heading, self.built, self._check(), rerun=rerun, unmasks=SWALLOWED in failure.message)

    def _check(self) -> script.Check:
        failure = self.evidence.failure
        if failure.kind == "divergent":
            return script.prints(self.built["calls"][-1]["kind"] == "codegen")
        if failure.kind == "hang":
            return script.hangs(_HANG_SECONDS)
        if failure.kind == "race" and self.compiled is None:
            labels = self._unordered_labels()
            return script.applies() if labels is None else script.races(*labels)
        if self.compiled is not None or failure.kind == "wrong" or failure.signature.startswith(UNCOMPILABLE):
            return script.differs(self.baseline.inputs, tolerance_of(self.baseline))
        return script.raises()

    def _unordered_labels(self) -> tuple[str, str] | None:
        """Of two nodes in one state, with no path between them, that make or hold the conflicting accesses."""
        text, oracle = self.evidence.result.program, self.baseline.oracle
        if text is None or oracle is None:
            return None
        program = parsed(text)
        try:
            ir.interpret(program, oracle.inputs, oracle.budget)
        except ir.ExecutionError as error:
            elements = program.by_id()
            sides = [_holders(node) for number in error.ids if isinstance(node := elements[number], ir.Node)]
            pairs = [(a, b) for a in sides[0] for b in sides[-1] if a.state is b.state] if len(sides) == 2 else []
            if pairs and _is_unordered(*pairs[0]):
                return _label(pairs[0][0]), _label(pairs[0][1])
        return None

    def _report(self) -> str:
        finding, failure, subject = self.finding, self.evidence.failure, self.evidence.case.subject
        actual = [failure.message]
        if self.compiled is not None and self.compiled.message != failure.message:
            actual.append(f"Compiled by DaCe: {self.compiled.message}")
        actual += [hint for hint in finding.hints if hint.startswith("the outputs first differ")]
        places = [f"{p.file}:{p.line} in {p.function} ({p.role})\n    {p.source}" for p in _portable(finding).blame]
        orders = [f"fails with:  {finding.failing_order}", f"passes with: {finding.passing_order}"]
        sections = {
            "Versions": ", ".join(f"{name} {version}" for name, version in self.versions.items()),
            "To reproduce": f"Run `python {SCRIPT_FILE}`. The input, of {finding.nodes} dataflow nodes, is also in "
            f"`{script.SDFG_FILE}`.",
            "Source": _fenced([subject.text], "python") if subject.format == corpus.PYTHON else "",
            "Expected": _EXPECTED[finding.kind],
            "Actual": _fenced(actual),
            "When": _WHEN[finding.order] + (f"\n\n{_fenced(orders)}" if finding.failing_order else ""),
            "Where": _fenced(places) if places else "",
        }
        title = re.sub(r"([^\w ,()])|(?<!\w)(_)|(_)(?!\w)", r"\\\g<0>", " ".join(finding.summary.split()))
        return f"# {title}\n" + "".join(f"\n## {name}\n\n{text}\n" for name, text in sections.items() if text)


def _portable(finding: Finding) -> Finding:
    return Finding.from_data(finding.to_data())


def _fenced(lines: list[str], language: str = "text") -> str:
    text = "\n".join(lines).rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _holders(node: ir.Node) -> list[ir.Node]:
    """A node, then the nested graphs that hold it."""
    parent = node.state.graph.parent
    return [node, *([] if parent is None else _holders(parent))]


def _is_unordered(one: ir.Node, other: ir.Node) -> bool:
    graph = one.state.networkx()
    return not nx.has_path(graph, one, other) and not nx.has_path(graph, other, one)


def _label(node: ir.Node) -> str:
    """What DaCe calls the node that this one was lifted from."""
    if isinstance(node, ir.MapExit):
        return node.entry.label
    if isinstance(node, ir.Nested):
        return node.graph.name
    return node.label if isinstance(node, ir.MapEntry) else node.title
