"""What is drawn from chance cannot be guessed, collides with no earlier run, and is still blamed."""

import contextlib
import json
import os
import sqlite3
from pathlib import Path

import pytest
from engine_helpers import anyorder, blamed, check_source, marked, write

from anyorder.harness.checks.runner import Runner
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target

NAMES = ["uuid.uuid4().hex", "secrets.token_hex(4)", "os.urandom(8).hex()", "str(random.getrandbits(64))"]
HEAD = "import os, random, secrets, sqlite3, tempfile, uuid\n"


@pytest.mark.slow
def test_a_key_left_outside_the_project_differs_from_one_command_to_the_next(outside):
    write(f"""
        import os, secrets, uuid

        def run():
            if not os.path.exists("{outside}/key"):
                open("{outside}/key", "w").write(f"{{secrets.token_hex(16)}} {{uuid.uuid4()}} {{os.urandom(16).hex()}}")
        """)
    keys = []
    for _ in range(2):
        assert anyorder("check", "target.py::run", "--orders", 2).returncode == 0
        keys += (outside / "key").read_text().split()
        (outside / "key").unlink()
    assert len(set(keys)) == 6


@pytest.mark.parametrize("name", NAMES)
def test_a_folder_outside_the_project_does_not_hide_an_order_bug(name, outside):
    report = check_source(f"""{HEAD}
def run():
    os.mkdir("{outside}/" + {name})
    return list({{"a", "b"}})  # blame
""")
    assert [finding.kind for finding in report.findings] == ["divergent"]
    assert blamed(report) == marked()


def test_a_unique_row_in_a_real_database_is_clean(outside):
    with contextlib.closing(sqlite3.connect(outside / "db")) as database:
        database.execute("create table users (id primary key)")
    report = check_source(f"""{HEAD}
def run():
    with sqlite3.connect("{outside}/db") as database:
        return database.execute("insert or ignore into users values (?)", [str(uuid.uuid4())]).rowcount
""")
    assert report.status == "clean"


def test_a_collision_that_only_some_orders_reach_is_not_blamed(outside):
    report = check_source(f"""{HEAD}
def run():
    name = uuid.uuid4().hex
    if list({{"a", "b"}})[0] == "b":
        os.mkdir("{outside}/" + name)
    return 1
""")
    assert report.status == "clean"


@pytest.mark.parametrize("made_on_import", [True, False])
def test_a_name_drawn_on_import_does_not_collide(made_on_import, outside):
    make = "os.mkdir(FOLDER)"
    report = check_source(
        f"""{HEAD}
FOLDER = "{outside}/" + uuid.uuid4().hex
{make if made_on_import else ""}

def run():
    {"pass" if made_on_import else make}
    return list({{"a", "b"}})  # blame
""",
        orders=4,
    )
    assert [finding.kind for finding in report.findings] == ["divergent"]
    assert blamed(report) == marked()


def test_a_draw_that_changes_the_outcome_keeps_its_line_beside_one_that_collides(outside):
    report = check_source(f"""{HEAD}
def run():
    os.mkdir("{outside}/" + uuid.uuid4().hex)
    return secrets.token_hex(8)  # blame
""")
    assert [(finding.kind, finding.order) for finding in report.findings] == [("divergent", "varies")]
    assert blamed(report) == marked()


def test_a_draw_that_both_collides_and_changes_the_outcome_gets_its_line(outside):
    report = check_source(f"""{HEAD}
def run():
    name = uuid.uuid4().hex  # blame
    os.mkdir("{outside}/" + name)
    return name
""")
    assert [finding.kind for finding in report.findings] == ["divergent"]
    assert blamed(report) == marked()


def test_temporary_files_left_outside_the_project_are_clean(outside):
    report = check_source(f"""{HEAD}
def run():
    return os.listdir(tempfile.mkdtemp(dir="{outside}"))
""")
    assert report.status == "clean"


def test_sessions_side_by_side_do_not_collide(outside):
    source = f"""{HEAD}
def run():
    os.mkdir("{outside}/" + uuid.uuid4().hex)
    return sorted({{"a", "b", "c", "d"}})
"""
    assert check_source(source, jobs=2).status == "clean"


@pytest.mark.slow
def test_a_failure_that_needs_a_rare_draw_replays_in_another_command():
    write("import secrets\n\ndef run():\n    assert secrets.randbelow(8)\n")
    assert anyorder("check", "target.py::run").returncode == 1
    (saved,) = Path("found").glob("*.toml")
    assert [anyorder("replay", saved).returncode for _ in range(2)] == [1, 1]


@pytest.mark.slow
def test_a_suite_leaves_no_key_and_its_uuids_hide_no_order_bug(way, project, outside):
    write("", "pytest.ini")
    source = f"""
        import os, secrets, uuid

        def test_key():
            open("secret.key", "w").write(secrets.token_hex(16))

        def test_folders():
            os.makedirs(f"runs/{{uuid.uuid4().hex}}")
            os.mkdir(f"{outside}/{{uuid.uuid4().hex}}")
            assert list({{"a", "b"}}) == ["a", "b"]  # blame
        """
    write(source, "test_a.py")
    done = anyorder("pytest", "--orders", 4, "--out", outside / "found", "--json", outside / "report.json")
    (finding,) = json.loads((outside / "report.json").read_text())["findings"]
    assert (done.returncode, {finding["blame"][0]["line"]}) == (1, marked(name="test_a.py"))
    assert sorted(os.listdir(project)) == ["pytest.ini", "test_a.py"]


def test_runs_at_the_same_moment_are_not_blamed_for_sharing_a_name(outside):
    write(f"""{HEAD}import time

def run():
    folder = "{outside}/" + uuid.uuid4().hex
    os.mkdir(folder)
    time.sleep(0.05)
    os.rmdir(folder)
    return sorted({{"a", "b", "c"}})
""")
    with Runner(lambda: Session(Target.parse("target.py::run")), jobs=2) as runner:
        assert {run.outcome.status for run in runner.run_all([Order()] * 6)} == {"returned"}
