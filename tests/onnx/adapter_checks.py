"""Tests of the adapter. They need ONNX, so `test_adapter.py` runs them in the interpreter that has it."""

import os
import sys
from pathlib import Path
from random import Random

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2] / "fuzz" / "targets" / "onnx"))

import pytest
from guest import changes, graphs
from guest.editing import mutation, reduction
from guest.generating import generator
from guest.judging import running
from guest.judging.file_inputs import FileTrials
from guest.judging.inputs import GeneratedTrials
from guest.judging.oracle import Original
from guest.storage import forms


def model(text, opset=18):
    return forms.parsed(f'<ir_version: 9, opset_import: ["" : {opset}]> g {text}')


def verdict(before, after):
    found = Original(model(before), Random(1)).judge(model(after))
    return found and found.kind


def runs(proto):
    return Original(proto, Random(0))


@pytest.fixture(scope="module")
def generated():
    return [generator.generate(Random(seed)) for seed in range(250)]


def test_generated_models_are_valid_and_varied(generated):
    refused = 0
    for each in generated:
        try:
            runs(each)
        except Exception:
            refused += 1
    assert refused <= 2
    assert len({node.op_type for each in generated for node in graphs.all_nodes(each.graph)}) >= 80
    assert len({graphs.opset_of(each) for each in generated}) >= 10


def test_a_seed_gives_one_model(generated):
    assert generator.generate(Random(7)) == generated[7]


def test_lessons_steer_the_generator(generated):
    def has_chain(proto):
        made = {node.output[0] for node in proto.graph.node if node.op_type == "Sinh"}
        return any(node.op_type == "Tile" and node.input[0] in made for node in proto.graph.node)

    assert not any(map(has_chain, generated))
    assert sum(has_chain(generator.generate(Random(seed), [["Sinh", "Tile"]])) for seed in range(20)) >= 8


def test_a_lesson_is_the_chain_that_was_rewritten():
    before = model("(float[2] x) => (float[2] y) { a = Exp(x) b = Neg(a) c = Abs(b) y = Sin(c) }")
    after = model("(float[2] x) => (float[2] y) { p = Exp(x) q = Relu(p) y = Sin(q) }")
    assert "Neg: Neg Abs" in set(changes.lessons(before, after))
    assert not set(changes.lessons(before, before))


def test_what_folding_or_dead_code_removes_is_no_lesson():
    before = model("(float[2] x) => (int64[1] y) { a = Exp(x) b = Neg(a) s = Shape(b) y = Abs(s) }")
    after = model("(float[2] x) => (int64[1] y) { y = Constant<value_ints = [2]>() }")
    assert not set(changes.lessons(before, after))


V = "(float[64] x) => (float[64] y) "
BATCH = "(float[N,2] x) => (float[N,2] y) { y = Abs(x) }"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (V + "{ y = Relu(x) }", V + "{ y = Identity(x) }", "wrong"),
        (V + "<float c = {1.001}> { y = Mul(x, c) }", V + "{ y = Identity(x) }", "wrong"),
        (V + "<float c = {1.000001}> { y = Mul(x, c) }", V + "{ y = Identity(x) }", None),
        (V + "{ y = Abs(x) }", V + "{ y = Abs(gone) }", "invalid"),
        (V + "{ y = Abs(x) }", "(float[64] x) => (float[64] z) { z = Abs(x) }", "invalid"),
        (V + "{ y = Abs(x) }", "(float[64] x) => (double[64] y) { a = Abs(x) y = Cast<to=11>(a) }", "invalid"),
        (
            "(float[2] x, float[2] u) => (float[2] y) { y = Abs(x) }",
            "(float[2] x) => (float[2] y) { y = Abs(x) }",
            "invalid",
        ),
        (BATCH, BATCH.replace("N", "2"), "wrong"),
        # Nothing could have differed, so there is no verdict.
        (
            V + "<float c = {-1}> { r = Sqrt(c) y = Mul(x, r) }",
            V + "<float c = {-1}> { r = Sqrt(c) y = Add(x, r) }",
            "undecided",
        ),
        (V + "<float c = {1e-9}> { y = Mul(x, c) }", V + "<float c = {-1e-9}> { y = Mul(x, c) }", "undecided"),
        (BATCH, BATCH.replace("N", "M"), None),
        # An exact tie is a fair test of a comparison.
        (
            "(float[64] x) => (bool[64] y) <float c = {1}> { y = Greater(x, c) }",
            "(float[64] x) => (bool[64] y) <float c = {1}> { y = GreaterOrEqual(x, c) }",
            "wrong",
        ),
        # The last bit differs, and Floor makes a whole unit of it.
        (
            V + "<float c = {0.05}> { d = Div(x, c) y = Floor(d) }",
            V + "<float c = {19.999998}> { d = Mul(x, c) y = Floor(d) }",
            "undecided",
        ),
        # Only where the logarithm is NaN do these differ.
        (V + "<float c = {0}> { a = Log(x) y = Mul(a, c) }", V + "<float c = {0}> { y = Mul(x, c) }", "undecided"),
        # The same for a division by a product that is zero, which the noise would hide.
        (
            V + "<float c = {0}, float k = {0.1}> { a = Mul(x, k) b = Mul(a, c) d = Div(k, b) y = Sub(d, d) }",
            V + "{ y = Sub(x, x) }",
            "undecided",
        ),
        (V + "{ y = RandomUniformLike<seed=1.0>(x) }", V + "{ y = RandomUniformLike<seed=2.0>(x) }", "undecided"),
    ],
)
def test_the_oracle(before, after, expected):
    assert verdict(before, after) == expected


def test_no_value_is_wrong_where_the_two_runtimes_disagree():
    # Before opset 13, Softmax flattens its input, which onnx.reference does not.
    before, after = (model(f"(float[2,3,4] x) => (float[2,3,4] y) {{ y = Softmax<axis={n}>(x) }}", 11) for n in (1, 2))
    assert Original(before, Random(0)).judge(after).kind == "undecided"


def test_an_output_that_only_onnxruntime_refuses_is_not_charged():
    ends = "(int8[4] x) => (int8[4] y) "
    found = verdict(
        ends + "{ y = Identity(x) }", ends + "{ a = Cast<to=16>(x) b = Neg(a) c = Neg(b) y = Cast<to=3>(c) }"
    )
    assert found in (None, "undecided")


def test_mutations_change_a_model_and_mostly_run(generated):
    changed = [new for seed, old in enumerate(generated[:60]) if (new := mutation.mutate(old, Random(seed))) != old]
    usable = 0
    for each in changed:
        try:
            usable += bool(runs(each))
        except Exception:
            continue
    assert len(changed) >= 55 and usable >= 0.85 * len(changed)


def test_reduction_ends_at_the_one_node_that_matters(generated):
    def matters(proto):
        try:
            return any(node.op_type == "Conv" for node in graphs.all_nodes(proto.graph)) and runs(proto)
        except Exception:
            return False

    for best in [each for each in generated if len(each.graph.node) > 5 and matters(each)][:4]:
        while better := next(
            (
                c
                for make in reduction.smaller(best)
                if (c := make()) and reduction.size(c) < reduction.size(best) and matters(c)
            ),
            None,
        ):
            best = better
        assert reduction.size(best)[0] == 1


def test_both_forms_give_the_same_model_back(generated):
    for each in generated[:60]:
        assert forms.parsed(forms.packed(each)) == forms.parsed(forms.shown(each)) == each


def test_a_damaged_packed_model_is_refused(generated):
    text, rng = forms.packed(generated[0]), Random(0)
    for length in rng.sample(range(30, len(text) - 4), 40):
        with pytest.raises(ValueError, match="damaged"):
            forms.parsed(text[:length])


@pytest.mark.parametrize("maker", [GeneratedTrials, FileTrials])
def test_a_model_that_never_runs_is_not_tried_on_huge_inputs(maker, monkeypatch):
    sizes = []

    def refuse(session, inputs):
        sizes.append(inputs["x"].size)
        raise ValueError("refused")

    monkeypatch.setattr(running, "outputs_of", refuse)
    with pytest.raises(ValueError, match="refused"):
        maker(model("(float[a,b,c] x) => (float y) { y = Neg(x) }"), None, Random(0), {}).choose()
    assert 1000 < max(sizes) < 1_000_000
