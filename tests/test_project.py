"""The project as a whole: packaging, the promised names, and the manual's links and first examples."""

import doctest
import importlib
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from _pytest.config import _iter_rewritable_modules
from engine_helpers import anyorder

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "reproducers", tmp_path / "reproducers")
    monkeypatch.chdir(tmp_path)


def test_every_folder_of_source_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    homes = [(name, ROOT / folder) for name, folder in settings["package-dir"].items()]
    found = {(name, *file.parent.relative_to(home).parts) for name, home in homes for file in home.rglob("*.py")}
    assert set(map(".".join, found)) == set(settings["packages"])


def source_files():
    return [file for folder in ("cli", "fuzz", "harness", "ir", "passes") for file in (ROOT / folder).rglob("*.py")]


def test_no_folder_has_over_twenty_modules():
    modules = Counter(file.parent for file in source_files() if file.name != "__init__.py")
    assert [folder for folder, count in modules.items() if count > 20] == []


def test_no_two_classes_have_one_name():
    texts = (file.read_text(encoding="utf-8") for file in source_files())
    names = Counter(name for text in texts for name in re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_pytest_takes_no_other_name_for_a_module_of_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    files = [f"{name}.py" for name in settings.get("py-modules", ())]
    for name, folder in settings["package-dir"].items():
        inside = (file.relative_to(ROOT / folder) for file in (ROOT / folder).rglob("*.py"))
        files += [Path(*name.split("."), file).as_posix() for file in inside]
    assert list(_iter_rewritable_modules(files)) == ["anyorder_guest"]


def test_it_runs_as_a_module_and_says_its_version(tmp_path):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    said = subprocess.check_output([sys.executable, "-m", "anyorder", "--version"], cwd=tmp_path, text=True)
    assert said == f"anyorder, version {version}\n"


def test_released_names_are_all_still_public():
    for module, names in tomllib.loads((ROOT / "tests" / "public_names.toml").read_text()).items():
        loaded = importlib.import_module(module)
        assert sorted(loaded.__all__) == names
        assert all(hasattr(loaded, name) for name in names)
        assert f"`{module}`" in (ROOT / "docs/reference/api.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_example(checkout):
    result = doctest.testfile(str(ROOT / "docs/reference/api.md"), module_relative=False)
    assert (result.failed, result.attempted) == (0, 6)


def test_the_check_guide_prints_what_it_shows(checkout):
    command, shown = re.search(
        r"```console\n\$ anyorder (.*?)\n(.*?)```", (ROOT / "docs/how-to/check.md").read_text(), re.S
    ).groups()
    assert anyorder(*shlex.split(command)).stdout.startswith(shown)


def test_the_replay_guide(checkout):
    commands = re.findall(r"^\$ anyorder (replay .*)", (ROOT / "docs/how-to/fix.md").read_text(), re.M)
    assert [anyorder(*shlex.split(command)).returncode for command in commands] == [1, 0]
