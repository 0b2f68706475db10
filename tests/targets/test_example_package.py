"""A third party's package, installed apart from anyorder, brings its IR to every command."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from fuzz_helpers import TESTS, anyorder

pytestmark = pytest.mark.slow

EXAMPLE = TESTS.parent / "examples" / "circuits"
SCRIPT = """
import circuits

circuit = circuits.Circuit("out and a b\\nspare and a b\\nother or a c")
circuits.share_gates(circuit)
print(circuit.evaluate(a=1, b=1, c=0))
"""
LINE = "for gate in circuit.gates():"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which anyorder sees the package."""
    home = tmp_path_factory.mktemp("installed")
    source = shutil.copytree(EXAMPLE, home / "source")
    install = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", sys.executable]
    subprocess.run([*install, "--target", home / "site", source], check=True)
    return {**os.environ, "PYTHONPATH": str(home / "site")}


@pytest.fixture
def run(installed, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "script.py").write_text(SCRIPT)

    def findings(command, *words, status=1):
        done = anyorder(command, "--json", "report.json", *words, cwd=tmp_path, env=installed)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads((tmp_path / "report.json").read_text())["findings"]

    return findings


def swap_and_line(finding):
    swap, place = finding["swap"], finding["blame"][0]
    return swap["kind"], swap["second"], place["function"], place["source"]


def test_it_is_short():
    files = [*EXAMPLE.glob("*.py"), EXAMPLE / "pyproject.toml"]
    assert sum(len(file.read_text().splitlines()) for file in files) <= 100


def test_fuzz_and_replay(run):
    [finding] = run("fuzz", "--target", "circuits", "--programs", 600, "--max-findings", 1, "--seed", 1, "--jobs", 1)
    assert (swap_and_line(finding), finding["nodes"]) == (("gates", "out", "share_gates", LINE), 2)
    assert [each["id"] for each in run("replay", finding["reproducer"])] == [finding["id"]]


def test_record_and_fuzz_what_was_recorded(run, installed, tmp_path):
    done = anyorder(
        "record",
        "--target",
        "circuits",
        "--out",
        "corpus",
        "--",
        sys.executable,
        "script.py",
        cwd=tmp_path,
        env=installed,
    )
    assert (done.returncode, done.stdout) == (0, "1\n"), done.stderr
    [file] = (tmp_path / "corpus").glob("*.circuit")
    assert file.read_text() == "out and a b\nspare and a b\nother or a c\n"
    assert json.loads(file.with_suffix(".passes.json").read_text())["passes"] == [{"name": "share_gates"}]
    [finding] = run("fuzz", "--target", "circuits", "--corpus", "corpus", "--programs", 1, "--jobs", 1)
    assert swap_and_line(finding) == ("gates", "out", "share_gates", LINE)


def test_vary_graphs(run):
    [finding] = run("check", "script.py", "--package", "circuits", "--vary", "graphs", "--jobs", 1)
    assert swap_and_line(finding) == ("gates", "out", "share_gates", LINE)


def test_vary_graphs_counts_each_topological_order_once(run, tmp_path):
    gates = "t0 and a b\\nt1 or a b\\nt2 xor t0 t1\\nt3 and t2 a\\nout or t3 b"
    (tmp_path / "script.py").write_text(SCRIPT.replace("out and a b\\nspare and a b\\nother or a c", gates))
    assert not run("check", "script.py", "--package", "circuits", "--vary", "graphs", "--jobs", 1, status=0)
    assert json.loads((tmp_path / "report.json").read_text())["variants"] == 2


def test_the_class_is_loaded_by_path_where_only_the_library_is_installed(installed, tmp_path):
    """No PYTHONPATH leads that interpreter to the plug-in."""
    venv.create(tmp_path / "bare", symlinks=True)
    shutil.copy(EXAMPLE / "circuits.py", next(tmp_path.glob("bare/lib/*/site-packages")))
    start = "import sys; sys.path.append(sys.argv.pop(1)); from anyorder.cli.main import main; main()"
    (tmp_path / "script.py").write_text(SCRIPT)
    words = ["record", "--target", "circuits", "--out", "corpus", "--", tmp_path / "bare/bin/python", "script.py"]
    subprocess.run([sys.executable, "-c", start, installed["PYTHONPATH"], *words], cwd=tmp_path, check=True)
    assert len(list(Path(tmp_path, "corpus").glob("*.circuit"))) == 1


def test_the_class_may_be_named_in_place_of_an_entry_point(tmp_path):
    for file in EXAMPLE.glob("*.py"):
        shutil.copy(file, tmp_path)
    (tmp_path / "script.py").write_text(SCRIPT)
    name = "circuits_anyorder:Circuits"
    done = anyorder("record", "--target", name, "--out", "corpus", "--", sys.executable, "script.py", cwd=tmp_path)
    assert done.returncode == 0 and "graphs 1" in done.stderr
    done = anyorder("check", "script.py", "--package", "circuits", "--vary", name, "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 1 and LINE in done.stdout


def test_the_gate_charges_a_branch_with_the_bug_that_it_brings(tmp_path, installed):
    library = (EXAMPLE / "circuits.py").read_text()
    sound = library.replace("== gate.name]", '== gate.name or gate.name == "out"]')
    config = '[tool.anyorder]\ncampaign = { programs = 400, time = 120 }\n[tool.anyorder.fuzz]\ntarget = "circuits"\n'
    (tmp_path / "pyproject.toml").write_text(config)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "-q"], cwd=tmp_path, check=True)
    for version in (sound, library):
        (tmp_path / "circuits.py").write_text(version)
        subprocess.run([*git, "add", "."], cwd=tmp_path, check=True)
        subprocess.run([*git, "commit", "-qm", "Change the pass"], cwd=tmp_path, check=True)
    done = anyorder("gate", "--base", "HEAD^", "--jobs", 1, "--json", "report.json", cwd=tmp_path, env=installed)
    assert done.returncode == 1, done.stdout + done.stderr
    [finding] = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["state"], finding["pass"]) == ("new", "share_gates")
