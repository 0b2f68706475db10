import itertools
import math
import random

import pytest
import sympy

from anyorder import ir
from anyorder.ir import as_expr, parse_subset
from anyorder.ir.evaluate import evaluate
from anyorder.ir.expr import COMPARISONS

BINARY = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "and", "or", *COMPARISONS]


def any_expression(rng, depth):
    if depth == 0:
        return rng.choice([ir.symbol("a"), ir.const(rng.randint(-3, 3)), ir.const(-0.5), ir.const(math.inf)])
    parts = [any_expression(rng, rng.randrange(depth)) for _ in range(3)]
    return rng.choice(
        [
            *[ir.binary(rng.choice(BINARY), *parts[:2])] * 4,
            ir.unary(rng.choice(["neg", "not", "~"]), parts[0]),
            ir.Expr("if", tuple(parts)),
            ir.call("min", *parts[:2]),
        ]
    )


def index_expression(rng, depth):
    if depth == 0:
        return as_expr(rng.choice(["i", "j", "N", -2, -1, 1, 2, 3]))
    left, right = (index_expression(rng, rng.randrange(depth)) for _ in range(2))
    divisor = rng.choice([-2, 2, 3])
    return rng.choice(
        [
            *(left + right, left - right, left * right),
            ir.binary(rng.choice(["/", "//", "%"]), left, divisor),
            ir.call(rng.choice(["mod", "ceil_div"]), left, divisor),
            ir.call(rng.choice(["min", "max"]), left, right),
        ]
    )


def structure(expr):
    return expr.op, expr.name, repr(expr.number), [structure(arg) for arg in expr.args]


FACTS = {"N": (ir.ONE, None), "i": (ir.ZERO, as_expr("N - 1")), "j": (as_expr("i"), as_expr("N"))}
POINTS = [{"N": n, "i": i, "j": j} for n in (1, 2, 5) for i in range(n) for j in range(i, n + 1)]


def test_printing_keeps_the_tree():
    rng = random.Random(0)
    for _ in range(1000):
        expr = any_expression(rng, 4)
        assert structure(ir.parse_expr(str(expr))) == structure(expr)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-7 / 2", -3),
        ("-7 % 2", -1),
        ("7 % -2", 1),
        ("-7 // 2", -4),
        ("mod(-7, 2)", 1),
        ("ceil_div(7, 2)", 4),
        ("-7.0 / 2", -3.5),
        ("-7.5 % 2", -1.5),
        ("(7 if 1 else 2.0) / 2", 3.5),
        ("min(7, 9.0) / 2", 3.5),
        ("9223372036854775807 + 1", -(2**63)),
        ("3 ** 100", (3**100 + 2**63) % 2**64 - 2**63),
        ("int8(200)", -56),
        ("uint8(-1)", 255),
        ("int32(-2.9)", -2),
        ("float32(16777217)", 16777216.0),
        ("bool(0.5)", 1),
        ("1.0 / 0", math.inf),
        ("log(0)", -math.inf),
        ("exp(1000)", math.inf),
        ("round(-2.5)", -3.0),
        ("0 and 1 / 0", 0),
        ("2 or 0", 1),
        ("1 < 2 < 2", 0),
        ("max(1, 5, 3)", 5),
    ],
)
def test_arithmetic_is_that_of_c(text, value):
    assert repr(evaluate(as_expr(text), {})) == repr(value)


@pytest.mark.parametrize("text", ["1 / 0", "1 % 0", "2 ** -1", "1 << 64", "int8(300.0)", "int32(nan)"])
def test_undefined_arithmetic_is_an_error(text):
    with pytest.raises(ir.ExecutionError, match=r"\[arithmetic\]"):
        evaluate(as_expr(text), {})


def test_the_normal_form_keeps_the_value_and_is_final():
    rng = random.Random(1)
    for _ in range(600):
        expr = index_expression(rng, 4)
        normal = ir.simplify(expr)
        assert ir.simplify(ir.parse_expr(str(normal))) == normal
        values = {name: rng.randint(-9, 9) for name in "ijN"}
        assert evaluate(normal, values) == evaluate(expr, values), expr


def test_the_normal_form_agrees_with_sympy():
    i, n = ir.symbol("i"), ir.symbol("N")
    forms = [(i + 1) * (n - 1), i * n + n - i - 1, n * (i + 1) - (i + 1), i * n - 1, (i - 1) * (i + 1), i * i - 1]
    for first, second in itertools.combinations(forms, 2):
        symbols = {"i": sympy.Symbol("i"), "N": sympy.Symbol("N")}
        equal = sympy.expand(sympy.parse_expr(str(first - second), symbols)) == 0
        assert (ir.simplify(first) == ir.simplify(second)) == equal


def test_the_normal_form_cannot_explode():
    wide = " + ".join(f"a{k}" for k in range(40))
    text = "x"
    for _ in range(25):
        text = f"min(({wide}) * {text}, y)"
    assert len(str(ir.simplify(as_expr(text)))) < 2 * len(text)
    assert ir.parse_expr(str(ir.simplify(as_expr("4611686018427387904 * 4 * N"))))


def test_what_is_proved_is_true():
    rng = random.Random(2)
    pairs = [(index_expression(rng, 3), index_expression(rng, 3)) for _ in range(800)]
    proved = [(left, right) for left, right in pairs if ir.proves_le(left, right, FACTS)]
    assert len(proved) > 100
    for (left, right), point in itertools.product(proved, POINTS):
        assert evaluate(left, point) <= evaluate(right, point), (left, right, point)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("i * N + i", "N * N - 1"),
        ("N", "N * N"),
        ("i // 2", "N - 1"),
        ("min(i, 3)", "j"),
        ("2 * x * y", "x * x + y * y"),
    ],
)
def test_useful_inequalities_are_proved(left, right):
    assert ir.proves_le(as_expr(left), as_expr(right), FACTS)
    assert not ir.proves_lt(as_expr(right), as_expr(left), FACTS)


def test_no_symbol_is_assumed_positive():
    assert not ir.proves_le(ir.ZERO, ir.symbol("N"))


def test_linear_parts():
    assert ir.linear(as_expr("(i + 1) * N - i"), "i") == (as_expr("N - 1"), as_expr("N"))
    assert ir.linear(as_expr("i * i"), "i") is None
    assert ir.linear(as_expr("i // 2"), "i") is None


def elements(subset, point):
    (part,) = subset
    return set(range(*(evaluate(each, point) for each in (part.start, part.stop, part.step))))


def test_subset_answers_are_safe():
    texts = "i;i+1;j;0;N-1;0:N;1:N;0:i;i:N;0:N:2;1:N:2;0:6:3;2:9:2;4;N-1:-1:-1;7:0:-2;i:i+2;0:N:j+1;3:3"
    subsets = [parse_subset(text) for text in texts.split(";")]
    for first, second in itertools.product(subsets, repeat=2):
        covers, overlaps, hull = (
            first.covers(second, FACTS),
            first.may_overlap(second, FACTS),
            first.hull(second, FACTS),
        )
        for point in POINTS:
            one, other = elements(first, point), elements(second, point)
            assert not covers or other <= one
            assert overlaps or not one & other
            assert one | other <= elements(hull, point)


def test_subset_answers_are_useful():
    assert parse_subset("0:N, 0:4").covers(parse_subset("i, 1:3"), FACTS)
    assert not parse_subset("0:N:2").may_overlap(parse_subset("1:N:2"))
    assert not parse_subset("0:i").may_overlap(parse_subset("i:N"))
    assert parse_subset("1:8:3, i, 0:N").size == as_expr("3 * N")


@pytest.mark.parametrize("text", ["int64(2 * a * 0.25 % 2)", "int64(2 * a * 0.25 // 2 * 4)", "int64(a + 1e17 - 1e17)"])
def test_simplify_leaves_floats_beneath_a_cast_alone(text):
    expr = as_expr(text)
    values = [[evaluate(each, {"a": a}) for a in range(1, 6)] for each in (expr, ir.simplify(expr))]
    assert values[0] == values[1]


def test_a_long_integer_is_rounded_to_float32_once():
    # It lies just above the middle of two float32 values, and its nearest double lies exactly there.
    assert evaluate(as_expr("float32(a)"), {"a": 2**60 + 2**36 + 1}) == 2**60 + 2**37
