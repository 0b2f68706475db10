"""Settings for Sphinx, which builds the manual as a site: `tox -e docs`."""

import re
from pathlib import Path

from sphinx.application import Sphinx

project = "anyorder"
copyright = "the anyorder contributors"
extensions = ["myst_parser"]
html_theme = "furo"
html_title = "anyorder"
highlight_language = "text"
myst_heading_anchors = 4
smartquotes = False  # It would turn the `--` of an option into a dash.

_LINKED_PAGE = re.compile(r"\]\(([\w/-]+)\.md\)")


def _add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Builds the sidebar from the sections of index.md, so that no page needs syntax that only Sphinx reads."""
    if page != "index":
        return
    for section in Path(app.srcdir, "index.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        title = section.partition("\n")[0]
        pages = "\n".join(dict.fromkeys(_LINKED_PAGE.findall(section)))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{pages}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_navigation)
