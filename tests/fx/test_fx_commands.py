"""`record`, `fuzz`, `--vary graphs` and the gate, on the faulty pass of the how-to."""

import json
import subprocess
from pathlib import Path

import pytest
from fuzz_helpers import anyorder
from gate_repos import Repo

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
FAULTY = (EXAMPLES / "fx_pass.py").read_text()
MENDED = FAULTY.replace("last.args[0]", "node.args[0].args[0]")
MODEL = """
import torch
from torch.fx.experimental.proxy_tensor import make_fx

def model(x, y):
    return -(-x) * torch.relu(-y)

make_fx(model)(torch.ones(2), torch.ones(2))
torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),))
torch.compile(lambda x: x.sin() + 1, backend="eager")(torch.ones(3))
"""
CHECK = """
import torch
from fx_pass import NEG, cancel_negations

def run():
    module = torch.fx.symbolic_trace(lambda x, y: NEG(NEG(x)) * torch.relu(NEG(y)))
    cancel_negations(module)
    module.recompile()
    return module(torch.tensor([1.0, 2.0]), torch.tensor([-3.0, -4.0])).tolist()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "fx_pass.py").write_text(FAULTY)
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "check.py").write_text(CHECK)
    return tmp_path


def test_recorded_graphs_show_a_users_pass_wrong_with_a_swap_a_line_and_a_script(project, torch_python):
    recorded = anyorder("record", "--target", "fx", "--out", "corpus", "--", torch_python, "model.py", cwd=project)
    assert recorded.returncode == 0, recorded.stderr
    texts = [file.read_text() for file in project.glob("corpus/*.fx")]
    assert [sum(call in text for text in texts) for call in ("aten.relu.", "aten.linear.", "('sin'")] == [1, 1, 1]

    options = ["--python", torch_python, "--passes", "fx_pass:cancel_negations", "--programs", 4, "--jobs", 1]
    done = anyorder(
        "fuzz", "--target", "fx", "--corpus", "corpus", *options, "--seed", 1, "--json", "r.json", cwd=project
    )
    [finding] = json.loads((project / "r.json").read_text())["findings"]
    assert (done.returncode, finding["kind"], finding["nodes"], finding["swap"]["kind"]) == (1, "wrong", 3, "nodes")
    assert finding["blame"][0]["source"] == "for node in module.graph.nodes:"
    assert "<svg" in (project / "found" / "report.html").read_text()

    [script] = project.glob("found/*/reproduce.py")
    assert "anyorder" not in script.read_text()
    assert (
        "the output is wrong"
        in subprocess.run([torch_python, "-B", script], cwd=project, capture_output=True, text=True).stdout
    )
    (project / "fx_pass.py").write_text(MENDED)
    assert subprocess.run([torch_python, "-B", script], cwd=project, capture_output=True).returncode == 0


def test_vary_graphs_reorders_the_module_that_a_pass_is_given(project, torch_python):
    options = ["--python", torch_python, "--package", "fx_pass", "--vary", "graphs", "--orders", 16, "--json", "r.json"]
    done = anyorder("check", "check.py::run", *options, cwd=project)
    assert done.returncode == 1, done.stdout + done.stderr
    [finding] = json.loads((project / "r.json").read_text())["findings"]
    assert "neg_default_2" in (finding["swap"]["first"], finding["swap"]["second"])
    assert finding["blame"][0]["source"] == "for node in module.graph.nodes:"


def test_the_gate_fails_a_branch_that_breaks_a_pass(tmp_path, torch_python):
    config = f"""
        [tool.anyorder]
        python = {json.dumps(torch_python)}
        fuzz = {{ target = "fx", passes = ["fx_pass:cancel_negations"], corpus = ["negations.fx"] }}
        campaign = {{ programs = 1 }}
    """
    files = {"pyproject.toml": config, "fx_pass.py": MENDED, "negations.fx": (EXAMPLES / "negations.fx").read_text()}
    repo = Repo.create(tmp_path / "repo", files)
    repo.commit({"fx_pass.py": FAULTY})
    ran = repo.gate()
    assert (ran.code, ran.blamed) == (1, [("new", "fx_pass.py", 11)]), ran.out + ran.err
