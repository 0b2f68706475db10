"""Every output is valid, and users' text stays text in it."""

import gzip
import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from anyorder.harness.findings import Finding, Place
from anyorder.harness.reports import github
from anyorder.harness.reports import verdict as model
from anyorder.harness.reports.diagnostic import printable
from anyorder.harness.reports.gitlab import to_code_quality
from anyorder.harness.reports.junit import to_junit
from anyorder.harness.reports.markdown import to_markdown
from anyorder.harness.reports.sarif import to_sarif
from anyorder.harness.reports.text import to_text

TOP = Path("/repository")
PIECES = [
    *("<script>alert(1)</script>", "|", "\\|", "`", "\n````\n", "%", "%0A", "::", "\n::error::x", "##[error]", ","),
    *("\r", "\n", "\x00", "\x1b[31m", "\x85", "\u2028", "\ufffe", "\udc80", "]]>", "&amp;", "[a](1)", "{0}", "# ", "é"),
    *("**b**", "__i__", "@name", "http://example.invalid", "</code>", "\\", " "),
]
HOSTILE = "".join(PIECES)
SCHEMA = json.loads(gzip.decompress((Path(__file__).parent / "data" / "sarif-2.1.0.json.gz").read_bytes()))
SARIF = jsonschema.Draft4Validator(SCHEMA, format_checker=jsonschema.FormatChecker())


def test_text_cannot_turn_a_line_round():
    assert printable("a\u202eb\u2066") == "a\\u202eb\\u2066"


def on_hostile_text(test):
    texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
    return settings(derandomize=True, max_examples=40, deadline=None, database=None)(
        example(HOSTILE)(given(texts)(test))
    )


def verdict_with(text, count=4):
    """A new, a known, a fixed and an accepted finding, with `text` wherever a user's text can stand."""
    file = TOP / ("a" + re.sub("[/\0]", "", text) + ".py")
    blame = (Place(str(file), text, 7, "iterated", text), Place(str(file), text, 3, "created", text))
    finding = Finding("", "wrong", "varies", text, blame, text, text, text, (text,), text, 3, text)
    states = ["new", "known", "fixed", "known", *["new"] * count][:count]
    findings = [replace(finding, id=f"{number:012}", state=state) for number, state in enumerate(states)]
    remarks, accepted = [model.Remark(text, file)], {f"{3:012}": text}
    verdict = model.Verdict(findings, [text], top=TOP, accepted=accepted, remarks=remarks)
    judged = model.TaskResult("check", text, file, tuple(each.id for each in findings))
    judged.account.judge("check", text)
    unjudged, skipped = (model.TaskResult(kind, text, file) for kind in ("check", "reproducer"))
    unjudged.leave_unjudged(text)
    skipped.skip(text)
    for task in (judged, unjudged, skipped):
        verdict.add_task(task)
    return verdict


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


@on_hostile_text
def test_markdown_has_the_same_markup_whatever_the_text(text):
    hostile, plain = (re.findall("<[^>]*>", rendered(to_markdown(verdict_with(each)))) for each in (text, "plain"))
    assert hostile == plain


def test_markdown_shows_the_text():
    html = rendered(to_markdown(verdict_with("<script> | `x` 5% a::b")))
    assert html.count("<td><code>&lt;script&gt; | `x` 5% a::b</code></td>") == 4


def test_a_long_summary_is_cut_between_blocks_to_fit_the_file(tmp_path):
    file = tmp_path / "summary"
    file.write_text("x" * 500_000)
    github.append_summary(verdict_with("é" * 100, count=500), file)
    assert 900_000 < file.stat().st_size < 1 << 20
    assert rendered(file.read_text()).endswith("the JSON report has all of it.</p>\n")


@on_hostile_text
def test_junit_parses_and_counts(text):
    suite = ElementTree.fromstring(to_junit(verdict_with(text)).encode())[0]
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["3", "1", "1", "1"]
    cases = suite.findall("testcase")
    assert [[child.tag for child in case] for case in cases] == [["failure", "system-out"], ["error"], ["skipped"]]
    assert len({case.get("name") for case in cases}) == 3


@on_hostile_text
def test_sarif_follows_its_schema(text):
    verdict = verdict_with(text)
    log = json.loads(to_sarif(verdict).encode())
    SARIF.validate(log)
    results = log["runs"][0]["results"]
    said = [(each["level"], each["baselineState"], "suppressions" in each) for each in results]
    assert said == [("error", "new", False), ("warning", "unchanged", False)], "an accepted finding would open an alert"
    uri = results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w.~%-]+", uri, re.ASCII)
    assert str(TOP / unquote(uri, errors="surrogateescape")) == verdict.findings[0].blame[0].file
    assert re.findall(r"\[.*?\]\(.*?\)", re.sub(r"\\.", "", results[0]["message"]["text"])) == ["[related line 1](1)"]


def test_the_schema_can_fail():
    log = json.loads(to_sarif(verdict_with("plain")))
    log["runs"][0]["results"][0]["level"] = "fatal"
    assert not SARIF.is_valid(log)


@on_hostile_text
def test_an_annotation_is_one_line_with_three_properties(text):
    lines = "\n".join(github.to_annotations(verdict_with(text))).encode().splitlines()
    form = rb"::(\w+) file=[^:,]+,line=\d+,title=[^:,]+::[^\x00-\x08\x0a-\x1f]*"
    assert [re.fullmatch(form, line)[1] for line in lines] == [b"error", b"error", b"warning", b"warning", b"notice"]


def test_an_annotation_gives_the_text_back():
    first = github.to_annotations(verdict_with("5%0A, a::b"))[0]
    properties, _, message = first.removeprefix("::error ").partition("::")
    assert unquote(properties.split(",")[0]) == "file=a5%0A, a::b.py"
    assert "\n  what: 5%0A, a::b\n" in unquote(message)


def test_only_the_worst_annotations_are_printed():
    verdict = verdict_with("plain", count=30)
    verdict.findings[:29] = [replace(finding, kind="divergent") for finding in verdict.findings[:29]]
    errors = [line for line in github.to_annotations(verdict) if line.startswith("::error")]
    assert len(errors) == 10
    assert "new wrong" in errors[0]


@on_hostile_text
def test_terminal_text_has_no_control_characters_and_no_line_of_the_users(text):
    shown = to_text(verdict_with(text))
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", shown)
    first, *_, last = github.without_commands(shown).split("\n")
    token = first.removeprefix("::stop-commands::")
    assert (last, token in shown) == (f"::{token}::", False)


@on_hostile_text
def test_code_quality_lists_what_is_open(text):
    items = json.loads(to_code_quality(verdict_with(text)).encode())
    assert [item["severity"] for item in items] == ["critical", "minor", "major", "info"]
    assert [item["fingerprint"][-1] for item in items[:2]] == ["0", "1"]
    assert all(item["description"] and item["location"]["lines"] == {"begin": 7} for item in items[:2])


@pytest.mark.parametrize("need", ["required", "most", "optional"])
def test_what_got_no_verdict_shows_in_every_output(need):
    verdict, suite = model.Verdict(top=TOP), model.TaskResult("suite", "pytest", TOP / "pyproject.toml")
    suite.account.judge("suite", "pytest")
    suite.account.ask("test", "test_flips", need)
    suite.account.leave_unjudged("test", "test_flips", "it flipped")
    verdict.add_task(suite)
    verdict.add_changed_line(model.Line("emit.py", 4), "nothing ran it", need)
    formats = (to_text, to_markdown, to_junit, to_sarif, to_code_quality, github.to_annotations, model.Verdict.to_data)
    for output in (str(to_format(verdict)) for to_format in formats):
        assert all(text in output for text in ("test_flips", "it flipped", "emit.py:4", "nothing ran it")), output
    is_inconclusive = need != "optional"
    assert verdict.exit_code == (3 if is_inconclusive else 0)
    assert ("<error" in to_junit(verdict)) == is_inconclusive
    assert github.to_annotations(verdict)[0].startswith("::error" if is_inconclusive else "::warning")
    SARIF.validate(json.loads(to_sarif(verdict)))


@pytest.mark.parametrize(
    "library", ["/repository/.venv/lib/python3.12/site-packages/nx/a.py", "/other/a.py", "nx/a.py"]
)
def test_a_line_in_a_library_is_shown_at_the_projects_own_call(library):
    verdict = verdict_with("")
    outside = Place(library, "f", 99, "iterated")
    finding = verdict.findings[0]
    assert verdict.line_of(replace(finding, blame=(outside, *finding.blame))) == ("a.py", 7)
    assert verdict.line_of(replace(finding, blame=(outside,))) == ("a.py", 1)
