"""The HTML report, as a browser sees it."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from anyorder import ir
from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.campaign.shards import merge
from anyorder.fuzz.campaign.state import CampaignState, Identity
from anyorder.fuzz.campaign.summary import summarise
from anyorder.fuzz.html import FILE_NAME, with_page
from anyorder.fuzz.html.timeline import BOTTOM, LEFT, RIGHT, TOP, duration, timeline
from anyorder.fuzz.model import BASE, Case, Evidence, Failure, Subject
from anyorder.fuzz.targets import Description, TargetSpec
from anyorder.fuzz.targets.air.changes import compared
from anyorder.harness.findings import Finding, Place

HOSTILE = "</pre></title></style><script>window.hit=1</script><img src=x onerror=window.hit=1>\"'|`%::{{7*7}}&lt;"
BEFORE = f"""format 1
graph main {{
  argument A: float64[4]
  argument B: float64[4]
  transient T: float64[4]
  state s0 {json.dumps(HOSTILE)} {{
    n1 = access A
    n2 = access T
    n3 = access B
    n1 -> n2: A[0:4] -> [0:4]
    n2 -> n3: T[0:4] -> [0:4]
  }}
}}
"""
AFTER = BEFORE.replace("    n2 = access T\n", "").replace("n1 -> n2", "n1 -> n3").replace("    n2 -> n3", "    #")
MEASURE = """<script>addEventListener("load", () => {
    const all = selector => [...document.querySelectorAll(selector)];
    const texts = selector => all(selector).map(element => element.textContent.trim());
    const seen = {
        hit: "hit" in window,
        foreign: all("script, img, link, iframe, object").length - 1,
        requests: performance.getEntriesByType("resource").length,
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        links: all("a").map(link => document.querySelector(link.getAttribute("href"))?.tagName),
        drawings: all(".drawing svg").map(svg => [svg.getBoundingClientRect().width, svg.textContent]),
        dots: all("#timeline circle").map(dot => dot.getBoundingClientRect().x),
        coverage: all("#coverage tbody tr").map(row => [...row.cells].map(cell => cell.textContent.trim())),
    };
    for (const part of ["h1", ".kind", ".source", ".summary", ".failing pre", ".passing pre", ".difference",
                        ".replay", "#notes li", "details[open] pre"]) seen[part] = texts(part);
    document.body.innerHTML = "<output></output>";
    document.querySelector("output").textContent = JSON.stringify(seen);
})</script>"""


def campaign():
    place = Place(f"{HOSTILE}.py", HOSTILE, 41, "iterated", HOSTILE)
    texts = dict.fromkeys(("summary", "pass_name"), HOSTILE) | {"hints": (HOSTILE,), "reproducer": "a b.toml"}
    orders = {"failing_order": f"b, a {HOSTILE}", "passing_order": "a, b", "difference": f"\x1b\0\ud800\n{'w' * 900}"}
    wrong = Finding("1" * 12, "wrong", "varies", blame=(place,), nodes=3, **texts, **orders)
    crash = Finding("2" * 12, "crash", "any", reproducer="c.toml")
    state = CampaignState(Identity(HOSTILE, (), (HOSTILE,), 7, (0, 1), ()), seconds=100, notes=[HOSTILE])
    state.description = Description(
        (HOSTILE, "Idle"), {HOSTILE: HOSTILE}, checks={HOSTILE: ("seen", HOSTILE)}, branches={HOSTILE: 4}
    )
    state.tally.of(HOSTILE).applications = 1200
    state.feedback.hits.update(f"{HOSTILE} {each}" for each in ("branch 1", "check seen True", "check seen False"))
    changes = {"removed": [2], "modified": [1, 3]}
    found = Evidence(Case(Subject(""), ()), Failure("wrong", ""), BASE, BASE, suffix=".air")
    state.findings[crash.id] = replace(found, finding=crash, texts={"before": f"no program {HOSTILE}"}, seconds=10)
    texts = {"before": BEFORE, "after": AFTER}
    state.findings[wrong.id] = replace(found, finding=wrong, texts=texts, changes=changes, seconds=60)
    return state


def page_of(state, folder):
    with_page(state, summarise(state, folder), folder)
    return (folder / FILE_NAME).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    folder = tmp_path_factory.mktemp("page")
    # Without its content policy, so that the escaping alone must hold.
    page = re.sub("<meta http-equiv.*", "", page_of(campaign(), folder), count=1)
    (folder / "measured.html").write_text(page.replace("</head>", f"{MEASURE}</head>"), encoding="utf-8")
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--headless", "--no-first-run", "--window-size=500,900", *(f"--disable-{each}" for each in quiet)]
    flags += [f"--user-data-dir={folder / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [browser, *flags, "--dump-dom", (folder / "measured.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    return json.loads(html.unescape(re.search("<body><output>(.*)</output>", shown, re.DOTALL)[1]))


def test_hostile_text_stays_text(seen):
    assert (seen["hit"], seen["foreign"], seen["requests"]) == (False, 0, 0)
    assert seen[".source"] == seen[".summary"][:1] == seen["#notes li"][:1] == [HOSTILE]
    assert seen[".difference"][0].startswith("\\x1b\\x00\\ud800\n")


def test_findings_come_worst_first_with_both_orders_and_a_command(seen):
    assert seen["h1"] == ["2 findings"]
    assert seen[".kind"] == ["wrong", "crash"] * 2
    assert (seen[".failing pre"], seen[".passing pre"]) == ([f"b, a {HOSTILE}"], ["a, b"])
    assert re.fullmatch("anyorder replay '.*/a b.toml'", seen[".replay"][0])
    assert seen["links"] == ["ARTICLE"] * 4


def test_graphs_are_drawn_with_their_changes_or_else_given_as_text(seen):
    (before_width, before), (after_width, after) = seen["drawings"]
    assert min(before_width, after_width) > 100
    assert "removed" in before and "removed" not in after and "modified" in after
    assert seen["details[open] pre"] == [f"no program {HOSTILE}"]


def test_coverage_and_time(seen):
    assert seen["coverage"][0][:4] == [HOSTILE, "1,200", "1 of 2", "1 of 4"]  # Columns of zeros are left out.
    assert seen["coverage"][1][:2] == ["Idle", "never applied"]
    late, early = seen["dots"]
    assert early < late


def test_a_narrow_window_needs_no_sideways_scrolling(seen):
    assert seen["overflow"] == 0


def test_a_campaign_that_tested_nothing_is_not_shown_as_clean(tmp_path):
    page = page_of(replace(campaign(), findings={}), tmp_path)
    assert ">Inconclusive</h1>" in page and "it applied to no program" in page and "compared nothing" in page


def test_changes_that_no_one_recorded_are_found_by_comparing(tmp_path):
    def renumbered(text):
        return ir.parse(re.sub(r"\b([ns])(\d)\b", r"\g<1>1\2", text))

    assert compared(ir.parse(BEFORE), renumbered(BEFORE)) == ({}, {})
    assert compared(ir.parse(BEFORE), renumbered(AFTER)) == ({2: "removed", 3: "modified"}, {13: "modified"})
    assert compared(ir.parse(AFTER), renumbered(BEFORE))[1] == {12: "added", 13: "modified"}
    state = campaign()
    state.findings = {id: replace(found, changes={}) for id, found in state.findings.items()}
    assert ">removed</text>" in page_of(state, tmp_path)


def test_a_page_that_cannot_be_written_is_a_note(tmp_path):
    (tmp_path / FILE_NAME).mkdir()
    report = with_page(campaign(), summarise(campaign(), tmp_path), tmp_path)
    assert len(report.findings) == 2 and "could not be written" in report.notes[-1]


def test_a_campaign_and_a_merge_end_with_the_page(tmp_path):
    target = TargetSpec(passes=("PropagateMemlets",), compile=False)
    report = run_campaign(Settings(target, seed=1, programs=2, out=tmp_path / "one"))
    assert report.details["html"] == str(tmp_path / "one" / FILE_NAME)
    merge([tmp_path / "one"], tmp_path / "all")
    assert all("PropagateMemlets" in (tmp_path / name / FILE_NAME).read_text() for name in ("one", "all"))


@pytest.mark.parametrize(("moments", "seconds"), [([], 0), ([0], 0), ([9, 1, 5], 7), ([*range(97)], 10**7)])
def test_the_chart_stays_in_its_frame(moments, seconds):
    chart = timeline(moments, seconds)
    assert all(LEFT <= x <= RIGHT and TOP <= y < BOTTOM for x, y in chart.points)
    assert 2 <= len(chart.time_ticks) <= 7 and 2 <= len(chart.count_ticks) <= 6


def test_durations():
    assert list(map(duration, (0.2, 59.7, 61, 3725))) == ["0 s", "1 min", "1 min 1 s", "1 h 2 min"]
