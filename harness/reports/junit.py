"""The verdict as JUnit XML: a test case for each task, and for each other thing that leaves the gate inconclusive."""

from __future__ import annotations

import re
from collections import Counter
from xml.etree import ElementTree

from anyorder.harness.privacy import hide

from .diagnostic import printable
from .verdict import TaskResult, Verdict, summary_of, title_of, why_unjudged

_NOT_XML = re.compile("[\ufffe\uffff]")


def _clean(text: str) -> str:
    """XML has no way to write most control characters, not even as references."""
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], printable(hide(text)))


def _add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: str) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, {name: _clean(value) for name, value in attributes.items()})
    element.text = _clean(text)
    return element


def _fill(case: ElementTree.Element, tested: TaskResult, verdict: Verdict) -> None:
    findings = [finding for finding in verdict.ranked() if finding.id in tested.ids]
    new = [finding for finding in findings if finding.state == "new"]
    if new:
        message = f"{title_of(new[0])}: {summary_of(new[0])}"
        _add(case, "failure", "\n\n".join(map(verdict.diagnosis, new)), message=message, type=new[0].kind)
    elif why := tested.why_untested:
        _add(case, "skipped" if tested.is_skipped else "error", why, message=why)
    if others := findings[len(new) :]:
        _add(case, "system-out", "\n\n".join(map(verdict.diagnosis, others)))


def to_junit(verdict: Verdict) -> str:
    document = ElementTree.Element("testsuites")
    suite = _add(document, "testsuite", name="anyorder", time=f"{sum(each.seconds for each in verdict.tested):.3f}")
    names = Counter[str]()
    for tested in verdict.tested:
        names[tested.name] += 1  # GitLab keeps only the first case of a name.
        name = tested.name if names[tested.name] == 1 else f"{tested.name} ({names[tested.name]})"
        file, seconds = verdict.line_at(tested.file).file, f"{tested.seconds:.3f}"
        case = _add(suite, "testcase", classname=f"anyorder.{tested.kind}", name=name, file=file, time=seconds)
        _fill(case, tested, verdict)
    of_tasks = {(row.kind, row.name) for tested in verdict.tested for row in tested.account}
    for row, line in verdict.unjudged():
        if row.need == "required" and (row.kind, row.name) not in of_tasks:
            kind, why = row.kind.replace(" ", "_"), row.why_unjudged or ""
            case = _add(suite, "testcase", classname=f"anyorder.{kind}", name=row.name, file=line.file, time="0")
            _add(case, "error", why, message=why)
    for count, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(count, str(len(list(suite.iter(tag)))))
    unjudged = (f"not compared: {why_unjudged(row)}" for row, _ in verdict.unjudged())
    if notes := [*unjudged, *verdict.coverage(), *verdict.all_notes()]:
        _add(suite, "system-out", "\n".join(notes))
    ElementTree.indent(document)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(document, encoding="unicode") + "\n"
