"""Filling the page's template from a campaign's state."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from anyorder.fuzz.html import timeline
from anyorder.fuzz.model import Evidence
from anyorder.fuzz.pass_columns import pass_columns
from anyorder.fuzz.registry import draw
from anyorder.harness.findings import WORST_FIRST, Report
from anyorder.harness.paths import portable, project_root, write_atomically
from anyorder.harness.privacy import hide
from anyorder.harness.reports import diagnostic

if TYPE_CHECKING:
    from anyorder.fuzz.campaign.state import CampaignState

_LABELS = {"before": "Before", "after": "After", "failing": "Failing listing", "passing": "Passing listing"}
FILE_NAME = "report.html"


@dataclass(frozen=True)
class _Panel:
    """One of the programs of a finding. `svg` has been escaped by the code that drew it."""

    label: str
    text: str
    svg: str = ""
    why_not_drawn: str = ""


def _side(found: Evidence, name: str) -> _Panel:
    try:
        return _Panel(_LABELS[name], found.texts[name], svg=draw(found, name))
    except ValueError as error:
        return _Panel(_LABELS[name], found.texts[name], why_not_drawn=str(error))


def _readable(value: object) -> object:
    """Control characters and lone surrogates are spelled out. Markup, a subclass of `str`, is left alone."""
    return diagnostic.printable(value) if type(value) is str else value


def render(state: CampaignState, report: Report) -> str:
    import jinja2  # Only the end of a campaign needs it.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_readable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    root = project_root()
    environment.filters.update(
        duration=timeline.duration,
        plural=diagnostic.plural,
        portable=lambda file: portable(file, root),
        thousands="{:,}".format,
    )
    worst_first = sorted(report.findings, key=lambda finding: WORST_FIRST.index(finding.kind))
    return environment.get_template("report.html.jinja").render(
        state=state,
        report=report,
        findings=worst_first,
        sides=lambda found: [_side(found, name) for name in _LABELS if name in found.texts],
        chart=timeline.timeline([state.findings[finding.id].seconds for finding in worst_first], state.seconds),
        columns=pass_columns(report.details.get("passes", {})),
        frame=timeline,
        words=diagnostic,
    )


def with_page(state: CampaignState, report: Report, folder: Path) -> Report:
    """Writes the page and names it in `report`. The findings are saved already, so failing to is only a note."""
    try:
        write_atomically(folder / FILE_NAME, hide(render(state, report)))
    except OSError as error:
        report.notes.append(f"{folder / FILE_NAME} could not be written: {error.strerror}")
    else:
        report.details["html"] = str(folder / FILE_NAME)
    return report
