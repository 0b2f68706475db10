"""Judging one saved SDFG against another, as `anyorder fix` does before it offers a patch."""

import subprocess

import pytest

from anyorder.fuzz.model import Unusable

pytestmark = pytest.mark.slow

RELEASE = "2.0.0b2"
SAVING = """
import dace

def save(name, *copies, result="B"):
    sdfg = dace.SDFG("copies")
    for array in ("A", result, "T"):
        sdfg.add_array(array, [4], dace.float64, transient=array == "T")
    state = sdfg.add_state()
    for source, target in copies:
        tasklet = state.add_tasklet("copy", {"x"}, {"y"}, "y = x + 1")
        state.add_edge(state.add_read(source[0]), None, tasklet, "x", dace.Memlet(source))
        state.add_edge(tasklet, "y", state.add_write(target[0]), None, dace.Memlet(target))
    sdfg.save(f"{name}.sdfg")

save("plain", ("A[0]", "B[0]"), ("A[1]", "B[1]"))
save("relisted", ("A[1]", "B[1]"), ("A[0]", "B[0]"))
save("crossed", ("A[1]", "B[0]"), ("A[0]", "B[1]"))
save("renamed", ("A[0]", "C[0]"), ("A[1]", "C[1]"), result="C")
save("overrunning", ("A[0]", "B[0]"), ("A[9]", "B[1]"))
save("racy", ("A[0]", "B[0]"), ("A[1]", "B[0]"))
save("racy-relisted", ("A[1]", "B[0]"), ("A[0]", "B[0]"))
save("racy-and-unset", ("A[0]", "B[0]"), ("T[1]", "B[0]"))
save("unset", ("A[0]", "B[0]"), ("T[1]", "B[1]"))
save("unset-relisted", ("T[1]", "B[1]"), ("A[0]", "B[0]"))
"""


@pytest.fixture(scope="module")
def judge(dace_python, dace_target, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run([dace_python(RELEASE), "-c", SAVING], cwd=folder, check=True)
    return lambda *names: dace_target(RELEASE).judge_saved(*(folder / f"{name}.sdfg" for name in names))


@pytest.mark.parametrize(
    ("reference", "suspect", "kind"),
    [
        ("plain", "relisted", None),
        ("plain", "crossed", "wrong"),
        ("plain", "overrunning", "invalid"),
        ("plain", "racy", "race"),
        ("plain", "unset", "wrong"),
        ("racy", "racy-and-unset", "wrong"),
    ],
)
def test_a_fault_of_one_alone_is_found(judge, reference, suspect, kind):
    assert getattr(judge(reference, suspect), "kind", None) == kind


@pytest.mark.parametrize(
    "pair", [("plain", "renamed"), ("overrunning", "plain"), ("racy", "racy-relisted"), ("unset", "unset-relisted")]
)
def test_there_is_no_verdict_without_a_sound_reference_of_the_same_arguments(judge, pair):
    with pytest.raises(Unusable):
        judge(*pair)
