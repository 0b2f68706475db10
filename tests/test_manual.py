"""The manual agrees with the commands and the settings that the code has."""

import re
import runpy
from pathlib import Path

import click
import pytest
from engine_helpers import anyorder

from anyorder.cli.config import _KEYS
from anyorder.cli.main import COMMAND_GROUPS, COMMANDS, cli

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))


def test_the_command_reference_is_up_to_date():
    tool = runpy.run_path(str(ROOT / "tools/command_reference.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["reference"](), "run python tools/command_reference.py"


def test_help_puts_every_command_in_a_group():
    assert sorted(COMMANDS) == sorted(file.stem for file in (ROOT / "cli/commands").glob("[!_]*.py"))
    shown = anyorder("--help").stdout
    for title, names in COMMAND_GROUPS.items():
        section = shown.partition(f"\n{title}:\n")[2].partition("\n\n")[0]
        assert re.findall(r"^  (\w+)", section, re.MULTILINE) == list(names)


def test_the_table_of_settings_has_every_key():
    table = (DOCS / "reference/configuration.md").read_text(encoding="utf-8").partition("## Keys")[2].split("\n\n")[1]
    assert sorted(re.findall(r"^\| `([\w-]+)`", table, re.MULTILINE)) == sorted(_KEYS)


def test_the_index_links_to_every_page():
    linked = set(re.findall(r"\]\(([\w/-]+\.md)\)", (DOCS / "index.md").read_text(encoding="utf-8")))
    assert {page.relative_to(DOCS).as_posix() for page in PAGES} - linked == {"index.md"}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_use_only_options_that_exist(name):
    command = cli.get_command(click.Context(cli), name)
    known = {"--help"} | {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    for page in [ROOT / "README.md", *PAGES]:
        for words in re.findall(rf"anyorder {name} ([^`\n]*)", page.read_text(encoding="utf-8")):
            own_words = f" {words}".partition(" -- ")[0]
            assert set(re.findall(r" (--[a-z][a-z-]*)", own_words)) <= known, f"{page.name}: {words}"
