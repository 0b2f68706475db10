"""Orders whose result is kept on disk."""

import re

import pytest
from plugin_projects import Project

PLANNER = """
    import contextlib, sqlite3
    from pathlib import Path

    HERE = Path(__file__).parent

    def kept(file, make):
        with contextlib.suppress(FileNotFoundError):
            return Path(file).read_text()
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(text := make())
        return text

    def stale():
        return kept("plan.txt", lambda: " ".join(set(open("names.txt").read().split())))  # stale

    def new():
        return kept(HERE / ".cache/plan", lambda: " ".join({"a", "b"}))  # new

    def database():
        with contextlib.closing(sqlite3.connect("plans.db")) as base, base:
            base.execute("create table if not exists plans (plan)")
            base.execute("insert into plans values (?)", [" ".join({"a", "b"})])  # database
            return base.execute("select plan from plans").fetchone()[0]

    def unreachable():
        return kept("real/plan.cache", lambda: " ".join({"a", "b"}))
"""
TESTS = """
    import pytest
    import planner

    @pytest.mark.parametrize("way", ["stale", "new", "database", "unreachable"])
    def test_plan(way):
        assert getattr(planner, way)() == "a b"

    def test_data():
        assert open("cache_sizes.txt").read() == "1 2"

    def test_fixture(cache):
        if cache.get("plans/first", None) is None:
            cache.set("plans/first", list({"a", "b"}))  # fixture
        assert cache.get("plans/first", None) == ["a", "b"]
"""


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("cached"), planner=PLANNER, test_plans=TESTS)
    project.write("plan.txt", "a b")
    project.write("names.txt", "a b")
    project.write("real/plan.cache", "a b")
    project.write("cache_sizes.txt", "1 2")
    project.edit("pyproject.toml", "[tool.", '[tool.anyorder]\nreal-folders = ["real"]\n[tool.')
    return project, project.light_pytest("--anyorder=planner", "--anyorder-orders=2")


@pytest.mark.parametrize("way", ["stale", "new", "database"])
def test_an_order_behind_a_cache_gets_its_line(cached, way):
    project, result = cached
    assert f"test_plan[{way}] depends on the order taken at {project.line('planner.py', way)}\n" in result.output


def test_so_does_one_behind_pytests_own_cache(cached):
    project, result = cached
    assert f"test_fixture depends on the order taken at {project.line('test_plans.py', 'fixture')}\n" in result.output


def test_a_cache_that_cannot_be_set_aside_is_named(cached):
    note = r"not compared: real/plan.cache seems to be a cache.*:\n  test_plans.py::test_plan\[unreachable]\n"
    assert re.search(note, cached[1].output) and "cache_sizes" not in cached[1].output


def test_the_users_files_stay_and_a_replay_sets_them_aside_too(cached):
    project, _ = cached
    (file,) = (file for file in project.reproducers() if "test_plan[stale]" in file.read_text())
    assert project.replay(file, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")[0] == 1
    assert [(project.root / name).read_text() for name in ("plan.txt", "names.txt", "real/plan.cache")] == ["a b"] * 3


def test_a_cache_that_an_import_reads(tmp_path):
    library = PLANNER + "\n    PLAN = stale()\n"
    project = Project(tmp_path, planner=library, test_a="import planner\ndef test_a(): assert planner.PLAN == 'a b'")
    project.write("plan.txt", "a b")
    project.write("names.txt", "a b")
    result = project.light_pytest("--anyorder=planner", "--anyorder-orders=2")
    assert f"test_a depends on the order taken at {project.line('planner.py', 'stale')}" in result.output
