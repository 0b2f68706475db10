"""The base's run must import the base's code, however the head is installed."""

import shutil
import sys

import pytest
from gate_repos import BUGGY, CLEAN, CONFIG, Repo, new_environment, project

FINDER = """
import importlib.util, sys

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {file!r}) if name == {name!r} else None

sys.meta_path.insert(0, Finder)
"""
UNNAMED = CONFIG.replace('packages = ["comp"]\n', "")


def with_python(config, python):
    return f'{config}python = "{python}"\n'


def install_hook(site, name, folder):
    (site / "hook.py").write_text(FINDER.format(name=name, file=str(folder / "__init__.py")), encoding="utf-8")
    (site / "hook.pth").write_text("import hook\n")


@pytest.mark.parametrize(
    ("how", "package", "config"),
    [
        ("pth", "odd/place/comp", UNNAMED),
        ("hook", "odd_name", UNNAMED),
        ("copy", "src/comp", UNNAMED),
        ("stale copy", "python/comp", CONFIG),
    ],
    ids=["pth", "hook", "copy", "stale copy"],
)
def test_a_new_bug_is_new_under_each_kind_of_install(new_repo, how, package, config):
    repo = new_repo({**project(config=with_python(config, ".venv/bin/python"), package=package), ".gitignore": ".venv"})
    _, site = new_environment(repo.top / ".venv")
    if how == "stale copy":
        shutil.copytree(repo.top / package, site / "comp")
    repo.commit({f"{package}/lowering.py": "from .version import NUMBER\n" * ("copy" in how) + BUGGY})
    if how == "pth":
        (site / "comp.pth").write_text(f"{repo.top / 'odd/place'}\n", encoding="utf-8")
    elif how == "hook":
        install_hook(site, "comp", repo.top / package)
    elif how == "copy":
        shutil.copytree(repo.top / package, site / "comp")
    if "copy" in how:
        (site / "comp" / "version.py").write_text("NUMBER = 1  # Made by the build.\n")
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", f"{package}/lowering.py", 5 if "copy" in how else 3)])
    assert "cannot run" not in ran.out
    assert ran.report["base_modules"] == 3


def test_a_namespace_package_with_a_folder_mapping_in_a_subproject(new_repo, tmp_path):
    python, site = new_environment(tmp_path / "env")
    config = with_python(CONFIG.replace('"comp"', '"ns.comp"'), python)
    config += '[tool.setuptools.package-dir]\n"ns.comp" = "lib"\n'
    cases = "from ns.comp import lower\ndef lowering():\n    return lower('abc')\n"
    files = project(BUGGY, config, "lib", cases)
    repo = new_repo({f"sub/{name}": text for name, text in files.items()})
    repo.commit({"sub/lib/lowering.py": CLEAN})
    shutil.copytree(repo.top / "sub/lib", site / "ns/comp")
    assert repo.gate(folder="sub").blamed == [("fixed", "lib/lowering.py", 3)]


def test_generated_and_export_ignored_files_reach_the_base(new_repo):
    files = {".gitignore": "version.py", ".gitattributes": "checks export-ignore", "comp/version.py": "NUMBER = 1"}
    repo = new_repo({**project("from .version import NUMBER\n" + BUGGY), **files})
    ran = repo.gate()
    assert ran.states == ["known"]
    assert "the working tree's copies: comp/version.py" in ran.notes


def test_an_installed_head_that_cannot_be_redirected_is_refused_until_source_roots_says_where(new_repo, tmp_path):
    python, site = new_environment(tmp_path / "env")
    config = with_python(UNNAMED, python)
    repo = new_repo(project(config=config, package="odd/comp"))
    repo.commit({"odd/comp/lowering.py": BUGGY})
    shutil.copytree(repo.top / "odd/comp", site / "comp")
    ran = repo.gate()
    assert ran.code == 2
    assert "the head's version of odd/comp/lowering.py" in ran.err
    repo.write({"pyproject.toml": config + 'source-roots = ["odd"]\n'})
    assert repo.gate().states == ["new"]


def test_an_interpreter_that_ignores_the_redirect_is_refused(new_repo, tmp_path):
    wrapper = tmp_path / "isolated-python"
    wrapper.write_text(f'#!/bin/sh\nexec "{sys.executable}" -E "$@"\n')
    wrapper.chmod(0o755)
    ran = new_repo(project(config=with_python(CONFIG, wrapper))).gate()
    assert ran.code == 2
    assert "cannot be made to import the base's code" in ran.err


def test_a_submodule_is_at_the_commit_that_the_base_pins(new_repo, tmp_path):
    library = Repo.create(tmp_path / "library", {"__init__.py": CLEAN})
    repo = new_repo({name: text for name, text in project().items() if not name.startswith("comp/")})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.top), "comp")
    repo.commit({})
    repo.make_base()
    Repo(repo.top / "comp").commit({"__init__.py": BUGGY})
    ran = repo.gate()
    assert ran.blamed == [("new", "comp/__init__.py", 3)]
    assert "cannot run" not in ran.out


def test_a_library_in_an_unignored_environment_is_neither_sides_code(new_repo):
    version = "NUMBER = 2\n"
    files = project("import library.version\n" + BUGGY, with_python(CONFIG, "env/bin/python"))
    repo = new_repo({**files, "comp/version.py": "NUMBER = 1\n"})
    _, site = new_environment(repo.top / "env")
    repo.write({"comp/version.py": version, site / "library/version.py": version})
    ran = repo.gate()
    assert (ran.code, ran.states) == (0, ["known"])


def test_a_base_that_runs_a_copy_from_elsewhere_excuses_nothing(new_repo, tmp_path):
    script = "import sys\nsys.path.insert(0, %r)\nfrom lowering import lower\nprint(lower('abc'))\n"
    config = '[tool.anyorder]\nchecks = ["run.py"]\norders = 2\n'
    repo = new_repo({"pyproject.toml": config, "run.py": script % str(tmp_path / "copy"), "lib/lowering.py": BUGGY})
    shutil.copytree(repo.top / "lib", tmp_path / "copy")
    repo.write({"run.py": script % "lib"})
    ran = repo.gate()
    assert (ran.code, "imported none of its own modules" in ran.out) == (3, True), ran.out
