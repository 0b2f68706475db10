"""Tests of reading and judging users' models. `test_adapter.py` runs them in the interpreter that has ONNX."""

import os
import subprocess
import sys
from pathlib import Path
from random import Random

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2] / "fuzz" / "targets" / "onnx"))
sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks" / "sabotages"))

import numpy as np
import onnx
import onnx_passes as saboteurs
import pytest
from guest import script
from guest.judging.oracle import DEFAULT_OPTIONS, OracleOptions, Original
from guest.judging.sensitivity import Sensitivity
from guest.judging.values import Comparison
from guest.optimising import Model, Output, optimised
from guest.storage import corpus, forms, provenance, weights
from onnx import TensorProto, helper, numpy_helper

RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(provenance, "folders", [str(tmp_path)])


def model(text, opset=21, **arrays):
    domains = f'"" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1'
    proto = forms.parsed(f"<ir_version: 10, opset_import: [{domains}]> g {text}")
    proto.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in arrays.items())
    return proto


def normal(*shape):
    return RNG.normal(size=shape).astype("float32")


def read(proto, name="m.onnx", **saving):
    onnx.save(onnx.load_from_string(proto.SerializeToString()), name, "protobuf", **saving)
    return forms.parsed(forms.shown(corpus.read(os.path.abspath(name))))


def judged(light, change, options=DEFAULT_OPTIONS):
    whole = onnx.load_from_string(weights.filled(light).SerializeToString())
    change(whole)
    output = Output(whole, Model(light))
    return Original(light, Random(1), options).judge(output.proto, output.serialised)


def harmless(proto):
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["unused"], value=numpy_helper.from_array(normal(1))))


def scaled_by(factor):
    def change(proto):
        proto.graph.node[-1].output[0] = "unscaled"
        proto.graph.initializer.append(numpy_helper.from_array(np.float32(factor), "factor"))
        proto.graph.node.append(helper.make_node("Mul", ["unscaled", "factor"], [proto.graph.output[0].name]))

    return change


X = "(float[2,8] x) => (float[2,8] y) "
BY_WEIGHT = X + "{ wide = Cast<to = 1>(w)  y = MatMul(x, wide) }"


def with_weight_of(element_type):
    return model(BY_WEIGHT, w=RNG.integers(1, 7, (8, 8)).astype(helper.tensor_dtype_to_np_dtype(element_type)))


def with_constant(**value):
    proto = model("(float[64] x) => (float[64] y) { y = Add(x, c) }")
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["c"], **value))
    return proto


def with_sparse_weight():
    proto = model(X + "{ y = MatMul(x, w) }")
    parts = numpy_helper.from_array(normal(32), "w"), numpy_helper.from_array(np.arange(0, 64, 2))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [8, 8]))
    return proto


def with_function_default():
    proto = model(X + "{ y = local.Leaky(x) }")
    node = helper.make_node("LeakyRelu", ["a"], ["b"])
    node.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    node.attribute[0].ref_attr_name = "alpha"
    default = [helper.make_attribute("alpha", 0.5)]
    opsets = proto.opset_import[:1]
    proto.functions.append(
        helper.make_function("local", "Leaky", ["a"], ["b"], [node], opsets, attribute_protos=default)
    )
    return proto


def with_weight_in_branch():
    branches = (
        "then_branch = a () => (float[2,8] p) { p = MatMul(x, w) }, else_branch = b () => (float[2,8] q) { q = Abs(x) }"
    )
    proto = model(f"(float[2,8] x, bool c) => (float[2,8] y) {{ y = If(c) <{branches}> }}")
    proto.graph.node[0].attribute[0].g.initializer.append(numpy_helper.from_array(normal(8, 8), "w"))
    return proto


WITH_WEIGHTS = {
    **{name: with_weight_of(getattr(TensorProto, name)) for name in ("BFLOAT16", "FLOAT8E4M3FN", "INT4", "FLOAT16")},
    "unnamed constant": with_constant(value=numpy_helper.from_array(normal(64))),
    "list of floats": with_constant(value_floats=normal(64).tolist()),
    "sparse": with_sparse_weight(),
    "in a branch": with_weight_in_branch(),
    "strings": model(BY_WEIGHT, w=RNG.integers(1000, 9999, (8, 8)).astype(str).astype(object)),
    "coefficients": model(
        X + f"{{ y = ai.onnx.ml.LinearRegressor<targets = 8, coefficients = {normal(64).tolist()}>(x) }}"
    ),
}
MASKED = X + "<float[8] m = {{0, 0, 0, 0, 0, {0}, {0}, {0}}}> {{ a = Add(x, m)  y = Softmax(a) }}"
OTHERS = {
    "contrib operator": model(X + "{ y = com.microsoft.Gelu(x) }"),
    "refused by the checker": model(X + "{ y = SimplifiedLayerNormalization(x, s) }", s=normal(8)),
    "function default": with_function_default(),
    "sequence": model("(seq(float[8]) s) => (float[N] y) { y = ConcatFromSequence<axis = 0>(s) }"),
    "optional": model("(optional(float[8]) o) => (float[8] y) { y = OptionalGetElement(o) }"),
    "map": model(
        '(map(string, float) m) => (float[1,2] y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(m) }'
    ),
    "bfloat16 input": model("(bfloat16[8] x) => (float[8] y) { y = Cast<to = 1>(x) }"),
    "int4 input": model("(int4[7] x) => (float[7] y) { y = Cast<to = 1>(x) }"),
    "shape input": model("(float[2,6] x, int64[2] s) => (float[3,4] y) { y = Reshape(x, s) }"),
    "logarithm": model(X + "{ y = Log(x) }"),
    "random": model(X + "{ r = RandomNormalLike(x)  y = Add(x, r) }"),
    "tiny outputs": model(X + "<float c = {1e-9}> { t = Mul(x, c)  y = com.microsoft.Gelu(t) }"),
    "old softmax": model("(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }", 11),
    **{f"mask of {value}": model(MASKED.format(value)) for value in ("-inf", "-3.4028235e38", "-1e9")},
}


@pytest.mark.parametrize("name", [*WITH_WEIGHTS, *OTHERS])
def test_a_model_is_taken_as_it_is_and_gets_both_verdicts(name):
    light = read(proto := (WITH_WEIGHTS | OTHERS)[name])
    if name != "random":
        assert weights.filled(light) == proto
    assert judged(light, harmless) is None
    assert judged(light, saboteurs.negate_output).kind == "wrong"
    assert Original(light, Random(1)).judge_session(optimised("onnxruntime", None, Model(light)).session) is None


@pytest.mark.parametrize("name", WITH_WEIGHTS)
def test_weights_stay_out_of_a_model_and_of_what_a_tool_makes_of_it(name):
    light = read(WITH_WEIGHTS[name])
    for carried in (light, optimised("onnxruntime", None, Model(light)).proto):
        large = [each for each in weights.holders(carried) if weights.elements_in(each) > 16]
        assert all(each.external_data and each.ByteSize() < 150 for each in large)
    assert provenance.file_of(light, provenance.WEIGHTS).path == "m.onnx"


@pytest.mark.parametrize("name", ["INT4", "sparse", "list of floats", "bfloat16 input", "map", "sequence", "random"])
def test_a_script_shows_the_fault_and_passes_once_it_is_fixed(name):
    original = Original(light := read((WITH_WEIGHTS | OTHERS)[name]), Random(1))
    text = script.script(script.Fault(light, "mine:change", "wrong", "values", original.trials, original.comparison))
    for source, status in (("from onnx_passes import negate_output as change", 1), ("change = id", 0)):
        Path("mine.py").write_text(f"import sys\nsys.path.append({os.path.dirname(saboteurs.__file__)!r})\n{source}")
        done = subprocess.run([sys.executable, "-B", "-c", text], capture_output=True, text=True)
        assert (done.returncode, "Not equal to tolerance" in done.stderr) == (status, bool(status)), done.stderr


def test_external_data_is_real_and_a_change_to_either_file_is_named():
    proto = model(X + "{ y = MatMul(x, w) }", w=(values := normal(8, 8)))
    light = read(proto, "M.ONNX", save_as_external_data=True, location="m.data", size_threshold=0)
    assert np.array_equal(numpy_helper.to_array(weights.filled(light).graph.initializer[0]), values)
    for damage, said in (
        (lambda: Path("m.data").write_bytes(bytes(256)), "has its data changed"),
        (lambda: os.truncate("m.data", 100), r"m\.data is missing or truncated"),
        (lambda: os.truncate("M.ONNX", 10), r"M\.ONNX, which has changed"),
        (lambda: os.remove("M.ONNX"), r"M\.ONNX, which is missing"),
    ):
        damage()
        weights._weights_in.cache_clear()
        with pytest.raises(ValueError, match=said):
            weights.filled(light)


def test_made_up_weights_need_no_file_and_keep_duplicates_equal():
    values = RNG.uniform(1, 2, (300, 300)).astype("float32")
    light = read(
        model("(float[1,300] x) => (float[1,300] y) { a = MatMul(x, u) y = MatMul(a, w) }", u=values, w=values)
    )
    weights.make_up_weights(light)
    os.remove("m.onnx")
    one, other = map(numpy_helper.to_array, weights.filled(light).graph.initializer)
    assert light.ByteSize() < 1000 and np.array_equal(one, other) and not np.array_equal(one, values)
    assert 1 <= one.min() < one.max() <= 2 and abs(one.mean() - 1.5) < 0.05


def test_every_truncation_of_a_file_is_refused():
    whole = forms.parsed('<ir_version: 8, opset_import: ["" : 13]> g ' + X + "{ y = Abs(x) }").SerializeToString()
    for length in range(len(whole)):
        Path("m.onnx").write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            corpus.read("m.onnx")


def attention(quantised):
    """A layer of BERT, whose mask gives NaN for any integer but 0 and 1."""
    project = """q, s, z = DynamicQuantizeLinear(e)  i = MatMulInteger(q, u, z)
        f = Cast<to = 1>(i)  t = Mul(s, step)  p = Mul(f, t)"""
    text = f"""(int64[batch, length] ids, int64[batch, length] keep) => (float[batch, length, 32] y)
        <float one = {{1}}, float lowest = {{-3.4028235e38}}, int64[1] middle = {{1}}, float step = {{0.002}}> {{
        e = Gather(table, ids)  {project if quantised else "p = MatMul(e, u)"}
        flipped = Transpose<perm = [0, 2, 1]>(e)  scores = MatMul(p, flipped)
        wide = Unsqueeze(keep, middle)  kept = Cast<to = 1>(wide)  hidden = Sub(one, kept)  mask = Mul(hidden, lowest)
        masked = Add(scores, mask)  shares = Softmax(masked)  mixed = MatMul(shares, e)
        a = MatMul(mixed, v)  b = MatMul(a, w)  y = Add(b, bias) }}"""
    first = RNG.integers(-100, 100, (32, 32)).astype("int8") if quantised else normal(32, 32) / 8
    return model(text, table=normal(50, 32), u=first, v=normal(32, 32), w=normal(32, 32), bias=normal(32) / 10)


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize(
    "name", ["negate_output", "ignore_mask", "bake_batch_size", "swap_weights", "drop_bias", "wrong_axis"]
)
def test_sabotage_is_wrong_with_no_inputs_given(name, quantised):
    assert judged(read(attention(quantised)), getattr(saboteurs, name)).kind == "wrong"


def test_a_quantiser_that_rounds_the_other_way_is_no_fault():
    def nudge(proto):
        table = next(each for each in proto.graph.initializer if each.name == "table")
        values = numpy_helper.to_array(table)
        table.CopyFrom(numpy_helper.from_array(np.nextafter(values, np.float32(9)), "table"))

    assert judged(read(attention(quantised=True)), nudge) is None


def test_a_fault_nearly_as_large_as_a_quantised_model_allows_is_not_passed_as_right():
    light = read(attention(quantised=True))
    trials = Original(light, Random(1)).trials
    sensitivity, output = Sensitivity(light, trials, Comparison(least_scale=0)), trials[0].outputs[0]

    def verdict_on(share):
        """The fault shows on the first inputs only, as one that needs a batch does."""
        verdict = sensitivity.judge({0: {"y": output + share * sensitivity._allowance(0, "y")}})
        return verdict and verdict.kind

    assert [verdict_on(share) for share in (0.3, 0.8, 1.2)] == [None, "undecided", "wrong"]


def test_a_verdict_without_the_reference_says_so():
    objection = judged(read(OTHERS["contrib operator"]), saboteurs.negate_output)
    assert objection.message.endswith("onnxruntime alone, since onnx.reference cannot run the original")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (X + "<float c = {-1}> { r = Sqrt(c)  y = Mul(x, r) }", "y is NaN or infinite"),
        ("(float[8] x) => (int64[1,N] y) { z = Sub(x, x)  y = NonZero(z) }", "y is empty"),
        (
            "(float[8] x) => (seq(float[8]) y) <float c = {0}> { t = Div(x, c)  y = SequenceConstruct(t) }",
            "y is NaN or infinite",
        ),
        (
            "(float[8] x) => (float[8] z, float[8] y) <float c = {0}> { z = Abs(x)  y = Div(x, c) }",
            "y is NaN or infinite",
        ),
    ],
)
def test_an_output_that_could_not_differ_gives_no_verdict(text, said):
    objection = judged(read(model(text)), harmless)
    assert objection.kind == "undecided" and said in objection.message


def test_given_inputs_are_used_and_stay_in_their_file():
    def without_clip(proto):
        proto.graph.node[0].CopyFrom(helper.make_node("Identity", ["x"], ["y"]))

    proto = model("(float[N,3] x) => (float[N,3] y) <float top = {500}> { y = Min(x, top) }")
    assert judged(read(proto), without_clip) is None
    np.savez("m.npz", x=np.array([[1, 2, 765.25]]))
    light = read(proto)
    assert judged(light, without_clip).kind == judged(light, saboteurs.bake_batch_size).kind == "wrong"
    original = Original(light, Random(1))
    text = script.script(script.Fault(light, "mine:change", "wrong", "values", original.trials, original.comparison))
    assert "765" not in text + forms.as_text(light) and "np.load('m.npz')" in text


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (lambda: np.savez("m.npz", np.zeros((2, 8))), "has an array arr_0, but the inputs to feed are x"),
        (lambda: np.savez("m.npz", x=np.zeros((3, 8))), r"gives x as float64\[3, 8\]"),
        (lambda: np.savez("m.npz", x=np.full((2, 8), "a")), "gives x as <U1"),
        (lambda: np.savez("m.npz", x=np.array([None])), "cannot be read"),
        (lambda: np.savez("m.npz"), "holds no array"),
        (lambda: Path("m.npz").write_text("x"), "cannot be read"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(write, said):
    write()
    with pytest.raises(ValueError, match=said):
        read(model(X + "{ y = Abs(x) }"))


def test_a_given_size_is_the_only_one():
    light = read(model("(float[N,M] x) => (float[N,M] y) { y = Abs(x) }"))
    shapes = {trial.inputs["x"].shape for trial in Original(light, Random(1), OracleOptions((("M", 11),))).trials}
    assert {shape[1] for shape in shapes} == {11} and len(shapes) > 1


@pytest.mark.parametrize(
    ("factor", "tolerance", "kind"),
    [(1.01, None, "wrong"), (1.01, 0.05, None), (1.00001, None, None), (1.00001, 1e-6, "wrong"), (1, 5, "undecided")],
)
def test_a_given_tolerance_decides(factor, tolerance, kind):
    objection = judged(read(model(X + "{ y = Tanh(x) }")), scaled_by(factor), OracleOptions(tolerance=tolerance))
    assert (objection and objection.kind) == kind
