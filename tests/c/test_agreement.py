"""Compiled code computes what the interpreter does."""

from itertools import product
from pathlib import Path
from random import Random

import numpy as np

from anyorder import ir
from anyorder.fuzz.generate import generate
from anyorder.ir.c import Variant, emit
from anyorder.ir.expr import FLOAT_FUNCTIONS

INTEGERS = [0, 1, -1, 2, -7, 63, 2**31, -(2**31), 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -2.5, 7.0, 1e300, float("inf"), float("nan")]
BINARY = ["+", "-", "*", "/", "//", "%", "**", "<", "<=", "==", "!=", "and", "or", "&", "|", "^", "<<", ">>"]
FORMS = [
    *(f"a {op} b" for op in BINARY),
    *(f"{name}(a, b)" for name in ("min", "max", "mod", "ceil_div")),
    *(f"{name}(a)" for name in (*ir.DTYPES, "abs", "floor", "ceil", "trunc", "round", "sqrt")),
    *("-a", "~a", "not a", "a if b else 3", "a % 3", "a / 3", "a // 3", "(a < b) << 40", "a + -9223372036854775808"),
]


def one_tasklet(code, inputs, outputs):
    """`inputs` and `outputs` give the dtype of each connector, which gets a scalar argument of its name."""
    b = ir.Builder()
    state = b.state()
    ports = {
        name: (b.add_access(state, b.array(name.upper(), [1], dtype).name), f"{name.upper()}[0]")
        for name, dtype in (inputs | outputs).items()
    }
    b.compute(state, code, {name: ports[name] for name in inputs}, {name: ports[name] for name in outputs})
    return b.program


def is_defined(variant):
    try:
        ir.validate(variant.program)
        ir.interpret(variant.program, variant.inputs)
    except ir.IRError:
        return False
    return True


def test_generated_programs_in_random_schedules(disagreements):
    programs = [generate(seed).program for seed in range(150)]
    variants = [Variant(ir.present(each, n % 3), ir.make_inputs(each, n), n % 4) for n, each in enumerate(programs)]
    assert disagreements(*variants) == []


def test_the_tour_of_the_text_format(disagreements):
    assert disagreements(ir.load(Path(__file__).parents[1] / "ir" / "tour.air")) == []


def test_every_operator_on_awkward_values(disagreements):
    rng, variants = Random(0), []
    for form, (left, right) in product(FORMS, product(("int64", "float64"), repeat=2)):
        floats = {"a": left == "float64", "b": right == "float64"}
        result = "float64" if ir.expr.is_float(ir.parse_expr(form), floats) else "int64"
        program = one_tasklet(f"y = {form}", {"a": left, "b": right}, {"y": result})
        pairs = list(product(*(FLOATS if is_float else INTEGERS for is_float in floats.values())))
        for a, b in [*rng.sample(pairs, 5), pairs[-8]]:
            arrays = {"A": np.array([a], left), "B": np.array([b], right)}
            variants.append(Variant(program, ir.make_inputs(program, arrays=arrays)))
    defined = list(filter(is_defined, variants))
    assert len(defined) > 800
    assert disagreements(*defined) == []


def test_math_functions(compiler):
    programs = [
        one_tasklet(f"y = {name}({', '.join(['abs(a) / 32.0'] * arity)})", {"a": "int32"}, {"y": "float64"})
        for name, arity in FLOAT_FUNCTIONS.items()
    ]
    variants = [Variant(program, ir.make_inputs(program)) for program in programs]
    for variant, run in zip(variants, compiler.run(variants), strict=True):
        assert ir.first_difference(ir.interpret(variant.program, variant.inputs), run.result, 1e-14) is None


def test_stores_and_locals_narrow_to_each_dtype(disagreements):
    codes = ("y = a * 1234567 + 16777217", "y = a * 1234567\nt = y / 2.0\nz = t * 2")
    programs = [
        one_tasklet(code, {"a": "int8"}, {"y": dtype} | ({"z": "float64"} if "z" in code else {}))
        for code, dtype in product(codes, ir.DTYPES)
    ]
    assert disagreements(*programs) == []


def accumulation(dtype, wcr, count, value):
    b = ir.Builder()
    state = b.state()
    total = b.add_access(state, b.array("S", [1], dtype).name)
    b.compute(state, f"y = {value}", {}, {"y": (total, ir.memlet("S[0]", wcr=wcr))}, over={"i": f"0:{count}"})
    return b.program


def test_each_wcr_in_each_dtype(disagreements):
    programs = [accumulation(dtype, wcr, 5, "i % 3 + 1") for dtype, wcr in product(ir.DTYPES, ir.WCR_KINDS)]
    assert disagreements(*programs) == []


def test_threads_lose_no_update(compiler):
    program = accumulation("float64", "sum", 3_000_000, "1")
    assert "omp parallel for" in emit(program)
    assert "omp atomic" in emit(program)
    (run,) = compiler.run([Variant(program, ir.Inputs({}, {"S": np.zeros(1)}))], timeout=60)
    assert run.outputs["S"].tolist() == [3_000_000]


COUNTER = """
n{0} = graph count () -> (out) {{
  argument out: int64
  transient calls: int64 lifetime persistent
  state s{0}0 {{
    n{0}1 = tasklet () -> (y) {{ y = 1 }}
    n{0}2 = access calls setzero
    n{0}3 = access out
    n{0}1.y -> n{0}2: calls[0] wcr sum
    n{0}2 -> n{0}3: calls[0] -> [0]
  }}
}}
"""


def test_equal_nested_graphs_keep_their_own_persistent_memory(compiler):
    program = ir.parse(f"""format 1
    graph main {{
      symbol i
      argument A: int64[3, 2]
      state s0 {{}}
      state s1 {{
        {COUNTER.format(2)}
        {COUNTER.format(3)}
        n4 = access A
        n2.out -> n4: A[i, 0]
        n3.out -> n4: A[i, 1]
      }}
      s0 -> s1 do (i = 0)
      s1 -> s1 if (i < 2) do (i = i + 1)
    }}""")
    runs = compiler.run([Variant(program, ir.make_inputs(program))] * 2)
    assert [run.outputs["A"].tolist() for run in runs] == [[[1, 1], [2, 2], [3, 3]]] * 2


def test_layouts_that_follow_an_assigned_symbol(disagreements):
    b = ir.Builder(symbols=["N"])
    b.array("A", ["N", 2], strides=[1, "N"]), b.array("T", ["N"], transient=True), b.array("S", [1])
    start, fill, drain, end = (b.state() for _ in range(4))
    b.loop(start, fill, drain, end, "k", 0, 3)
    b.add_transition(fill, drain)
    b.update_transition(b.program.in_edges(fill)[0], assignments={"N": "N + 100"})
    a, t = b.add_access(fill, "A"), b.add_access(fill, "T")
    b.compute(fill, "y = x + i", {"x": (a, "A[1, 1]")}, {"y": (t, "T[i]")}, over={"i": "0:N"})
    t, s = b.add_access(drain, "T"), b.add_access(drain, "S")
    b.compute(drain, "y = x", {"x": (t, "T[i]")}, {"y": (s, ir.memlet("S[0]", wcr="sum"))}, over={"i": "0:N"})
    assert disagreements(b.program) == []


def test_a_step_whose_sign_is_known_only_at_run_time(disagreements):
    b = ir.Builder(symbols=["K"])
    state = b.state()
    total = b.add_access(state, b.array("S", [1]).name)
    b.compute(state, "y = i", {}, {"y": (total, ir.memlet("S[0]", wcr="sum"))}, over={"i": "1:4 * K:K"})
    variants = [Variant(b.program, ir.make_inputs(b.program, symbols={"K": step})) for step in (3, -2)]
    assert disagreements(*variants) == []


def test_a_long_integer_stored_as_float32(disagreements):
    program = one_tasklet("y = a", {"a": "int64"}, {"y": "float32"})
    inputs = ir.make_inputs(program, arrays={"A": np.array([2**60 + 2**36 + 1])})
    assert disagreements(Variant(program, inputs)) == []
