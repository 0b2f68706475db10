"""Judging one saved model against another, as `anyorder fix` does before it offers a patch."""

from contextlib import closing

import pytest
from onnx_environment import python_with_onnx

from anyorder.fuzz.model import TargetSpec, Unusable
from anyorder.fuzz.registry import open_target

pytestmark = pytest.mark.slow


def model(body, outputs=("a", "b"), given="x"):
    declared = ", ".join(f"float[2] {name}" for name in outputs)
    return f'<ir_version: 8, opset_import: ["" : 13]> g (float[2] {given}) => ({declared}) {{ {body} }}'


REFERENCE = model("a = Neg(x) b = Exp(x)")


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    files = [tmp_path_factory.mktemp("saved") / "model.onnxtxt" for _ in range(2)]
    files[0].write_text(REFERENCE)
    with closing(open_target(TargetSpec("onnx", python=python_with_onnx()))) as target:

        def judge(suspect):
            files[1].write_text(suspect)
            return target.judge_saved(*files)

        yield judge


@pytest.mark.parametrize(
    ("suspect", "kind"),
    [
        (model("b = Exp(x) a = Neg(x)", ("b", "a")), None),
        (model("c = Neg(x) d = Exp(x)", ("c", "d")), None),
        (model("b = Neg(x) a = Exp(x)"), "wrong"),
        (model("a = Neg(b) b = Exp(x)"), "invalid"),
    ],
    ids=["relisted", "renamed", "swapped", "unsorted"],
)
def test_only_other_values_or_an_invalid_model_are_a_fault(judge, suspect, kind):
    assert getattr(judge(suspect), "kind", None) == kind


def test_a_model_with_other_inputs_gets_no_verdict(judge):
    with pytest.raises(Unusable, match="inputs or outputs differ"):
        judge(model("a = Neg(y) b = Exp(y)", given="y"))
