"""What a view keeps safe, and that the project behaves in it as the real one would."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from destruction import LANDLOCK, drop_privileges, forbid, state_of
from engine_helpers import VERSIONS, anyorder, blamed, check_source, interpreter, marked, write

from anyorder.harness import UsageError, check
from anyorder.harness.engine.order import Order
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target
from anyorder.harness.isolation import changes, copied
from anyorder.harness.isolation.extent import find_extent
from anyorder.harness.isolation.opening import open_view
from anyorder.harness.isolation.settings import exchange_folder, views_with

GIT = "git -c user.name=t -c user.email=t@example.org"


def shell(script, folder=None):
    """The output of a script in a new view."""
    folder = folder or Path.cwd()
    with open_view(find_extent(folder)) as view:
        done = view.run(["sh", "-ec", script], folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def outcomes(source, starts=("warm", "warm", "cold", "fresh", "warm"), **options):
    """What the function `run` returns, or how it fails, from each start in turn."""
    write(source)
    with Session(Target.parse("target.py::run"), **options) as session:
        runs = [session.run(Order(start=start)).outcome for start in starts]
    return [outcome.value if outcome.status == "returned" else outcome.failure() for outcome in runs]


def test_a_target_deletes_nothing_however_many_files_there_are(way, project):
    for number in range(1600):
        write("", f"assets/{number}.txt")
    write("by hand", "build/mine.c")
    source = """
        import os, shutil

        def run():
            os.unlink("build/mine.c")
            os.unlink("assets/999.txt")
            return len(os.listdir("assets"))
        """
    assert outcomes(source) == [1599] * 5
    assert (project / "build/mine.c").read_text() == "by hand"


def test_a_commit_from_a_subfolder_reaches_neither_the_branch_nor_the_next_run(way, project):
    write("", "part/pyproject.toml")
    subprocess.run(f"git init -q; git add -A; {GIT} commit -qm first", shell=True, check=True)
    before = state_of(project)
    script = f"touch ../NOTES; git add -A ..; {GIT} commit -qm notes; git rev-list --count HEAD"
    assert [shell(script, project / "part") for _ in range(2)] == ["2\n", "2\n"]
    assert state_of(project) == before


def test_a_worktree_commits_to_a_private_history(way, project, outside):
    script = f"git init -q; {GIT} commit -q --allow-empty -m first; git worktree add -q {project}"
    subprocess.run(script, shell=True, check=True, cwd=outside)
    before = state_of(outside)
    assert shell(f"{GIT} commit -q --allow-empty -m second; git rev-list --count HEAD") == "2\n"
    assert state_of(outside) == before


def test_what_links_lead_to_is_private_too(way, project, outside):
    write("folder", outside / "folder/file")
    write("single", outside / "single")
    (project / "folder").symlink_to("../outside/folder")
    (project / "single").symlink_to(outside / "single")
    before = state_of(outside)
    source = f"""
        from pathlib import Path

        def run():
            for name in ("folder/file", "single"):
                with open(name, "a") as stream:
                    stream.write("+")
            return Path("{outside}/folder/file").read_text() + Path("{outside}/single").read_text()
        """
    assert outcomes(source) == ["folder+single+"] * 5
    assert state_of(outside) == before


@pytest.mark.parametrize("change", ["chmod 0", "touch -d 2001-01-01", "chown 1", "truncate -s 0", "rm"])
def test_a_program_that_learns_the_real_path_changes_nothing(way, change, project, outside):
    write("precious", "file")
    write(str(project / "file"), outside / "path")
    before = state_of(project)
    shell(f'{change} "$(cat {outside}/path)" || true')
    assert state_of(project) == before


def test_another_checkout_that_is_installed_as_editable_is_private(way, outside):
    write("", outside / "library/table.txt")
    record = f'{{"url": "{(outside / "library").as_uri()}", "dir_info": {{"editable": true}}}}'
    write(record, outside / "env/lib/python3.11/site-packages/library-1.dist-info/direct_url.json")
    with open_view(find_extent(Path.cwd(), str(outside / "env/bin/python"))) as view:
        assert view.run(["rm", str(outside / "library/table.txt")], Path.cwd()).returncode == 0
    assert (outside / "library/table.txt").exists()


def test_another_checkout_on_the_search_path_is_private(way, outside, monkeypatch):
    write("", outside / "pyproject.toml")
    monkeypatch.setenv("PYTHONPATH", str(outside / "src"))
    shell(f"rm {outside}/pyproject.toml")
    assert (outside / "pyproject.toml").exists()


def test_files_that_the_import_opened_start_each_run_as_it_left_them(way):
    source = """
        import os
        from pathlib import Path

        os.mkdir("made")
        os.chdir("made")
        log = open("log", "w", buffering=1)
        log.write("import ")
        log.flush()

        def run():
            log.write("run\\n")
            return Path("log").read_text()
        """
    assert outcomes(source) == ["import run\n"] * 5


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_database_that_the_import_opened_starts_each_run_afresh(way, journal):
    source = f"""
        import sqlite3

        database = sqlite3.connect("db", isolation_level=None)
        database.executescript("pragma journal_mode={journal}; create table runs (number)")

        def run():
            database.execute("insert into runs values (1)")
            return sqlite3.connect("db").execute("select count(*) from runs").fetchone()[0]
        """
    assert outcomes(source, ["warm"] * 3) == [1] * 3


@pytest.mark.parametrize(
    "last",
    ["echo more >> data/a", "rm -r data; mkdir data", "chmod 600 data/a", "mkdir -p data/x/y", "mv data/a data/b"],
)
def test_small_changes_are_undone_one_after_another(way, last, project):
    write("a", "data/a")
    write("b", "data/b")
    scripts = ["touch data/new", last, "echo other > data/a", last, ""]
    with open_view(find_extent(project)) as view:
        said = [view.run(["sh", "-ec", f"stat -c '%n %a %Y' data/*; cat data/*; {each}"], project) for each in scripts]
    assert {(done.returncode, done.stdout) for done in said} == {(0, said[0].stdout)}


def test_folders_can_be_renamed_and_files_moved_in_from_the_temporary_folder(way):
    write("old", "build/deep/file")
    source = """
        import os, tempfile
        from pathlib import Path

        def run():
            Path("build").rename("last")
            new = tempfile.mkdtemp()
            Path(new, "file").write_text("new")
            os.replace(new, "build")
            return Path("last/deep/file").read_text() + Path("build/file").read_text() + str(os.listdir("build"))
        """
    assert outcomes(source) == ["oldnew['file']"] * 5


def test_a_module_that_the_target_generates_is_imported_as_written(way):
    write("NAMES = 'old!'", "generated.py")
    subprocess.run([sys.executable, "-m", "compileall", "-q", "generated.py"], check=True)
    source = """
        from pathlib import Path

        def run():
            Path(__file__).with_name("generated.py").write_text("NAMES = 'newer'")
            import generated
            return generated.NAMES
        """
    assert outcomes(source) == ["newer"] * 5


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_every_python_is_led_from_the_real_path_to_its_view(way, version, project):
    write("old", "data/file")
    source = f"""
        import os, pathlib, shutil, subprocess, sys

        def run():
            pathlib.Path("{project}/data/file").write_text("new")
            shutil.copytree("{project}/data", "{project}/copy")
            pathlib.Path("{project}/data").rename("{project}/moved")
            subprocess.run([sys.executable, "-c", "import shutil; shutil.rmtree('{project}/' + 'moved')"], check=True)
            return open("copy/file").read() + str(sorted(os.listdir()))
        """
    assert outcomes(source, ["cold"], python=interpreter(version)) == ["new['copy', 'target.py']"]
    assert (project / "data/file").read_text() == "old"


def test_a_watched_file_is_compared_behind_a_link_and_by_its_absolute_path(way, project):
    (project / "build").mkdir()
    (project / "out").symlink_to("build")
    source = f"""
        def run():
            open("{project}/build/kernel.c", "w").write(" ".join({{"i", "j"}}))  # blame
        """
    for pattern in ("out/*.c", f"{project}/build/*.c"):
        assert blamed(check_source(source, watch=[pattern], orders=2)) == marked()
    assert os.listdir("build") == []


def test_a_watched_file_may_lie_above_the_project(way):
    source = 'def run():\n    open("../kernel.c", "w").write(" ".join({"i", "j"}))  # blame'
    assert blamed(check_source(source, watch=["../*.c"], orders=2)) == marked()


def test_a_large_module_is_compiled_once_and_again_when_it_changes(way, outside, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(outside))
    stamps = []
    for value in (1, 1, 2):
        os.utime(write(f"VALUE = {value}" + "\n" * 5000, "large.py"), (1, 1))
        assert outcomes("import large\nrun = lambda: large.VALUE", ["cold"]) == [value]
        (file,) = (outside / "anyorder/code").iterdir()
        stamps.append(file.stat().st_mtime_ns)
    assert stamps[0] == stamps[1] != stamps[2]


def test_writes_outside_the_project_are_real_even_right_beside_it(way, project):
    source = f"""
        import os, shutil
        from pathlib import Path

        def run():
            os.makedirs("{project.parent}/new/deep")
            Path("{project.parent}/new/deep/file").write_text("real")
            os.replace("{project.parent}/new/deep/file", "{project.parent}/file")
            shutil.rmtree("{project.parent}/new")
        """
    assert outcomes(source, ["cold"]) == [None]
    assert sorted(os.listdir(project.parent)) == ["file", "project"]


def test_real_folders_are_real_and_the_rest_is_not(way, project):
    write('[tool.anyorder]\nreal-folders = ["var/downloads"]', "pyproject.toml")
    shell("touch var/downloads/kept var/lost")
    assert [path.name for path in project.glob("var/**/*")] == ["downloads", "kept"]
    with views_with(reads_configuration=False):
        shell("rm var/downloads/kept")
    assert (project / "var/downloads/kept").exists()


@pytest.mark.parametrize("value", ['"build"', '["pyproject.toml"]', "[1]"])
def test_a_wrong_list_of_real_folders_is_refused(value):
    write(f"[tool.anyorder]\nreal-folders = {value}", "pyproject.toml")
    with pytest.raises(UsageError, match=r"pyproject\.toml: tool\.anyorder\.real-folders: "):
        check_source("def run(): pass")


def test_replaced_files_are_seen_despite_their_bytecode(way, project):
    write("VALUE = 1", "package/module.py")
    write("", "gone.txt")
    subprocess.run([sys.executable, "-m", "compileall", "-q", "package"], check=True)
    source = "import os, package.module\nrun = lambda: f'{package.module.VALUE} {os.path.exists(\"gone.txt\")}'"
    with views_with({project / "package/module.py": b"VALUE = 2", project / "gone.txt": None}):
        assert outcomes(source, ["cold"]) == ["2 False"]
    assert outcomes(source, ["cold"]) == ["1 True"]


def test_the_temporary_folder_itself_can_be_the_project(way, project, monkeypatch):
    exchange_folder()  # It must not be made in a folder that this test removes.
    monkeypatch.setattr(tempfile, "tempdir", str(project))
    assert shell("touch new; ls") == "new\n"
    assert os.listdir(project) == []


@pytest.mark.parametrize("limit", ["MAX_COPIED_BYTES", "MAX_COPIED_ENTRIES"])
def test_what_is_too_large_to_copy_is_copied_when_python_writes_to_it(limit, project, monkeypatch):
    monkeypatch.setenv("ANYORDER_ISOLATION", "copy")
    monkeypatch.setattr(copied, limit, 1)
    write("x" * 20_000, "data/deep/large")
    write("", "data/other/old")
    before = state_of(project / "data")
    source = """
        import os, subprocess
        from pathlib import Path

        def run():
            was_linked = "/anyorder-" not in subprocess.check_output(["realpath", "data/deep/large"], text=True)
            with Path("data/deep/large").resolve(strict=True).open("a") as stream:
                stream.write("y")
            os.rename("data/other/old", "data/deep/new")
            os.mkdir("data/other/made")
            return f"{was_linked} {os.path.getsize('data/deep/large')} {sorted(map(str, Path('data').glob('*/*')))}"
        """
    assert outcomes(source) == ["True 20001 ['data/deep/large', 'data/deep/new', 'data/other/made']"] * 5
    assert state_of(project / "data") == before


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_large_copy_is_put_back_without_following_a_run_s_links(is_watched, project, outside, monkeypatch):
    monkeypatch.setenv("ANYORDER_ISOLATION", "copy")
    if not is_watched:  # As when the user's limit on watches is reached.
        monkeypatch.setattr(changes.ChangeWatcher, "watch", lambda self, folder: self.close())
    for number in range(300):
        write(str(number), f"data/{number % 3}/{number}")
    write("not the view's", outside / "0")
    script = f"cat data/*/* | cksum; mv data/1 data/9; rm -r data/0; ln -s {outside} data/0; ln data/2/2 t; echo >>t"
    with open_view(find_extent(project)) as view:
        said = [view.run(["sh", "-ec", script], project, timeout=20) for _ in range(3)]
    assert {(done.returncode, done.stdout) for done in said} == {(0, said[0].stdout)}
    assert (outside / "0").read_text() == "not the view's"


def test_without_privileges_a_read_only_folder_stays_read_only(way):
    write("", "locked/file")
    os.chmod("locked", 0o555)
    write("import os\nassert not os.access('locked', os.W_OK)\nos.chmod('locked', 0)\nprint(sorted({1, 2}))")
    assert anyorder("check", "target.py", "--orders", 2, preexec_fn=drop_privileges).returncode == 0


def test_a_mount_within_the_project_is_seen_and_kept_safe(project, outside):
    write("precious", outside / "file")
    write("import os\nprint(open('volume/file').read(), sorted({1, 2}))\nos.unlink('volume/file')")
    (project / "volume").mkdir()
    script = f"mount --bind {outside} volume && {sys.executable} -m anyorder check target.py --orders 2"
    assert subprocess.run(["unshare", "-Urm", "sh", "-c", script], check=False).returncode == 0
    assert (outside / "file").exists()


@pytest.mark.parametrize("alias", ["ln data/file ../alias", "mkdir ../alias; mount --bind data ../alias"])
def test_a_second_name_beside_the_project_does_not_open_it(alias, way, project, outside):
    write("precious", "data/file")
    write(str(project / "data/file"), outside / "path")
    write(f"""import os\nos.system('echo damage > "$(cat {outside}/path)"')\nprint(sorted({{1, 2}}))""")
    script = f"{alias} && {sys.executable} -m anyorder check target.py --orders 2"
    assert subprocess.run(["unshare", "-Urm", "sh", "-c", script], check=False).returncode == 0
    assert (project / "data/file").read_text() == "precious"


def test_with_no_way_to_isolate_nothing_is_run(project, outside):
    write(f"open('{outside}/ran', 'w')")
    done = anyorder("check", "target.py", preexec_fn=lambda: forbid(LANDLOCK))
    assert (done.returncode, os.listdir(outside)) == (2, [])
    assert "nothing was run" in done.stderr
    write('[tool.anyorder]\nreal-folders = ["."]', "pyproject.toml")  # As the message advises.
    assert anyorder("check", "target.py", "--orders", 2, preexec_fn=lambda: forbid(LANDLOCK)).returncode != 2
    assert os.listdir(outside) == ["ran"]


def test_the_root_folder_is_refused_as_a_project(project, monkeypatch):
    write("")
    monkeypatch.chdir("/")
    with pytest.raises(UsageError, match="start in the project's folder"):
        check(str(project / "target.py"))
