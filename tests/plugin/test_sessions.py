"""Every pytest session that is started is finished, however the run ends, and nothing private is saved."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from plugin_projects import Project

pytestmark = pytest.mark.slow

CONFTEST = """
    import os, threading, time
    import pytest

    def note(event):
        with open(os.environ["EVENTS"], "a") as events:
            events.write(event + "\\n")

    def pytest_configure(config):
        note("+configure")
        config.add_cleanup(lambda: note("cleanup"))

    def pytest_sessionstart():
        note("+session")
        if os.environ.get("THREAD"):
            threading.Thread(target=time.sleep, args=(60,), daemon=True).start()

    def pytest_sessionfinish():
        note("-session")

    def pytest_unconfigure():
        note("-configure")

    @pytest.fixture(scope="session", autouse=True)
    def database(request):
        note("+fixture")
        request.config.add_cleanup(lambda: note("fixture's cleanup"))
        yield
        note("-fixture")
"""
WAITS_IN_ONE_ORDER = """
    import os, time
    import shapes

    def test_flips():
        assert shapes.distinct("ab") == ["a", "b"]

    def test_waits():
        time.sleep(0.1)
        if shapes.first("xy") == "y":
            with open(os.environ["EVENTS"], "a") as events:
                events.write("waiting\\n")
            assert open(os.environ["EVENTS"]).read().count("waiting") > 1
            time.sleep(60)
"""


def assert_whole_sessions(file, may_nest=False):
    events = file.read_text().splitlines()
    started = []
    for event in events:
        if event.startswith("+"):
            assert may_nest or event not in started, "two sessions overlap"
            started.append(event)
        elif event.startswith("-"):
            assert started.pop() == f"+{event[1:]}"
    assert started == []
    assert events.count("cleanup") == events.count("+configure") > 0
    assert events.count("fixture's cleanup") == events.count("+fixture") > 0


@pytest.mark.parametrize("thread", ["", "yes"], ids=["forked", "cannot be forked"])
def test_each_start_hook_gets_its_finish_hook(tmp_path, thread):
    tests = "NAMES = list({'a', 'b'})\ndef test_a(): assert sorted(NAMES) == sorted({'a', 'b'})"
    project = Project(tmp_path / "project", conftest=CONFTEST, test_a=tests)
    assert project.suite("--orders", 3, EVENTS=str(tmp_path / "events"), THREAD=thread)[0] == 0
    assert_whole_sessions(tmp_path / "events")


def test_a_hang_in_one_order_still_tears_its_fixtures_down(tmp_path):
    tests = "import time\ndef test_hangs(): time.sleep(60)\ndef test_after(): pass"
    project = Project(tmp_path / "project", conftest=CONFTEST, test_a=tests)
    _, report = project.suite("--orders", 1, "--timeout", 0.5, EVENTS=str(tmp_path / "events"))
    assert report["tests"] == 1
    assert_whole_sessions(tmp_path / "events")


@pytest.mark.parametrize(
    ("command", "number"),
    [
        (["anyorder.cli", "pytest", "--orders=2", "--json=report.json"], signal.SIGHUP),
        (["pytest", "-p", "anyorder", "--anyorder=shapes", "--anyorder-orders=2"], signal.SIGTERM),
    ],
    ids=["command", "plugin"],
)
def test_a_signal_tears_fixtures_down_and_keeps_what_was_found(tmp_path, command, number):
    project, events = Project(tmp_path / "project", conftest=CONFTEST, test_a=WAITS_IN_ONE_ORDER), tmp_path / "events"
    events.touch()
    env = {**os.environ, "EVENTS": str(events), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "random"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    child = subprocess.Popen([sys.executable, "-m", *command], cwd=project.root, env=env, **options)
    while child.poll() is None and events.read_text().count("waiting") < 2:  # The second time, it is being blamed.
        time.sleep(0.02)
    child.send_signal(number)
    output = child.communicate(timeout=30)[0]
    assert child.returncode == (pytest.ExitCode.INTERRUPTED if command[0] == "pytest" else 130)
    assert_whole_sessions(events, may_nest=command[0] == "pytest")
    assert "test_a.py::test_waits passes in one order and fails in another" in output
    assert project.line("shapes.py", "distinct") in output and len(project.reproducers()) == 1
    if command[0] != "pytest":
        assert len(json.loads((project.root / "report.json").read_text())["findings"]) == 1


def test_options_from_the_environment_are_not_saved_and_replay_takes_its_own(tmp_path):
    conftest = "def pytest_addoption(parser):\n    parser.addoption('--login')\n    parser.addoption('--host')"
    tests = """
        import shapes

        def test_a(pytestconfig):
            login, host = pytestconfig.getoption("login"), pytestconfig.getoption("host")
            assert login and host.startswith("db-")
            assert shapes.first("ab") == "a", f"as {login} on {host}"
    """
    project = Project(tmp_path, conftest=conftest, test_a=tests)
    env = {"PYTEST_ADDOPTS": "--login=made-up-4711", "DB_HOST": "db-0815.invalid"}
    status, report = project.suite("--orders", 2, "--", "--host=db-0815.invalid", **env)
    saved = json.dumps(report) + "".join(file.read_text() for file in (tmp_path / "found").iterdir())
    assert status == 1 and "4711" not in saved and "0815" not in saved and "--login" not in saved
    assert project.light_replay("found", PYTEST_ADDOPTS="--login=other", DB_HOST="db-other.invalid")[0] == 1
    status, report = project.light_replay("found", DB_HOST="db-other.invalid")
    assert status == 3 and "PYTEST_ADDOPTS" in report["unjudged"][0]["why"]
