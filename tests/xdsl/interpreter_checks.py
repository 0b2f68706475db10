"""Tests of the interpreter. They need xDSL, so `test_xdsl_class.py` runs them in the interpreter that has it."""

import itertools
from random import Random

import pytest
from xdsl_guest import XDSL, Declined, difference


def function(body, arguments="", results=""):
    return f"func.func @f({arguments}) -> ({results}) {{\n{body}\n}}"


def constant(number, kind):
    return function(f"%r = arith.constant {number} : {kind}\nfunc.return %r : {kind}", results=kind)


def applied(name, text, **options):
    XDSL.passes()[name](program := XDSL.parse(text), **options)
    return XDSL.print(program)


def operation(name, a, b, kind, result=None):
    operands = f"%a = arith.constant {a} : {kind}\n%b = arith.constant {b} : {kind}"
    result = result or kind
    return function(f"{operands}\n%r = arith.{name} %a, %b : {kind}\nfunc.return %r : {result}", results=result)


@pytest.mark.parametrize(
    ("name", "a", "b", "result"),
    [
        ("addi", 127, 1, -128),
        ("divsi", -7, 2, -3),
        ("remsi", -7, 2, -1),
        ("floordivsi", -7, 2, -4),
        ("ceildivsi", -7, 2, -3),
        ("divui", -7, 2, 124),
        ("remui", -7, 2, 1),
        ("ceildivui", -7, 2, 125),
        ("shrsi", -8, 1, -4),
        ("shrui", -8, 1, 124),
        ("minui", -1, 3, 3),
        ("maxsi", -1, 3, 3),
    ],
)
def test_integers_wrap_and_divide_as_mlir_says(name, a, b, result):
    assert difference(operation(name, a, b, "i8"), constant(result, "i8")) is None
    assert difference(operation(name, a, b, "i8"), constant(result + 1, "i8"))


@pytest.mark.parametrize(
    ("name", "predicates", "kind", "numbers"),
    [
        ("cmpi", "eq ne slt sle sgt sge ult ule ugt uge", "i8", (-1, 2)),
        ("cmpf", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", "f32", (1.0, 2.0, "0x7FC00000")),
    ],
)
def test_each_predicate_agrees_with_xdsls_own_interpreter(name, predicates, kind, numbers):
    for predicate, a, b in itertools.product(predicates.split(), numbers, numbers):
        text = operation(f"{name} {predicate},", a, b, kind, "i1")
        assert f"arith.{name}" not in (folded := applied("constant-fold-interp", text))
        assert difference(text, folded) is None


SUM = function(
    """%zero = arith.constant 0 : index
%one = arith.constant 1 : index
%start = arith.constant 0.0 : f32
%sum = scf.for %i = %zero to %n step %one iter_args(%so_far = %start) -> (f32) {
  %x = memref.load %m[%i] : memref<8xf32>
  %next = arith.addf %so_far, %x : f32
  scf.yield %next : f32
}
func.return %sum : f32""",
    "%m: memref<8xf32>, %n: index",
    "f32",
)
MATMUL = function(
    """linalg.matmul ins(%a, %b : memref<2x3xf64>, memref<3x4xf64>) outs(%c : memref<2x4xf64>)\nfunc.return""",
    "%a: memref<2x3xf64>, %b: memref<3x4xf64>, %c: memref<2x4xf64>",
)
FIELD, TEMP = "!stencil.field<[-1,999]x[0,999]xf64>", "!stencil.temp<[0,998]x[0,999]xf64>"
WHOLE = FIELD.replace("field", "temp")
STENCIL = function(
    f"""%in = stencil.load %f : {FIELD} -> {WHOLE}
%out = stencil.apply(%t = %in : {WHOLE}) -> ({TEMP}) {{
  %left = stencil.access %t[-1, 0] : {WHOLE}
  %right = stencil.access %t[1, 0] : {WHOLE}
  %slope = arith.subf %right, %left : f64
  stencil.return %slope : f64
}}
stencil.store %out to %g(<[0, 0], [998, 999]>) : {TEMP} to {FIELD}
func.return""",
    f"%f: {FIELD}, %g: {FIELD}",
)
SLICES = function(
    """%part = tensor.extract_slice %t[1, 0] [1, 4] [1, 1] : tensor<2x4xf32> to tensor<4xf32>
%twice = arith.addf %part, %part : tensor<4xf32>
%all = tensor.insert_slice %twice into %t[0, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<2x4xf32>
func.return %all : tensor<2x4xf32>""",
    "%t: tensor<2x4xf32>",
    "tensor<2x4xf32>",
)


@pytest.mark.parametrize(
    ("text", "passes", "old", "new"),
    [
        (SUM, ["convert-scf-to-cf"], "arith.addf", "arith.subf"),
        (SUM, ["convert-memref-to-ptr", "convert-ptr-type-offsets"], "value = 4 : index", "value = 8 : index"),
        (MATMUL, ["convert-linalg-to-loops"], "arith.addf", "arith.subf"),
        (MATMUL, ["test-vectorize-matmul"], "value = 2 : index", "value = 1 : index"),
        (MATMUL, ["linalg-generalize-named-ops", "convert-linalg-to-memref-stream"], "(d2, d1)", "(d0, d1)"),
        (STENCIL, ["stencil-bufferize"], "index<[1, 0]>", "index<[0, 0]>"),
        (STENCIL, ["convert-stencil-to-ll-mlir"], "value = -1 : index", "value = 0 : index"),
        (SLICES, ["canonicalize"], "static_offsets = array<i64: 1, 0>", "static_offsets = array<i64: 0, 0>"),
    ],
)
def test_a_right_lowering_is_the_same_and_a_slip_in_it_is_not(text, passes, old, new):
    output = text
    for name in passes:
        output = applied(name, output)
    assert difference(text, output) is None
    assert old in output and "in place of" in difference(text, output.replace(old, new))


def test_inputs_are_tried_until_a_result_is_not_zero():
    loop = "%sum = scf.for %i = %zero to %n step %one iter_args(%so_far = %zero) -> (index)"
    body = "{\n%next = arith.addi %so_far, %i : index\nscf.yield %next : index\n}"
    constants = "%zero = arith.constant 0 : index\n%one = arith.constant 1 : index"
    text = function(f"{constants}\n{loop} {body}\nfunc.return %sum : index", "%n: index", "index")
    before, negated = XDSL.parse(text), XDSL.parse(text.replace("addi", "subi"))
    assert all(XDSL.compare(before, negated, Random(seed)) for seed in range(150))


CALLS = "func.func private @log(i32) -> i32\n" + function(
    """%a = func.call @log(%x) : (i32) -> i32
%b = "other.send"(%a) : (i32) -> i32
%root = math.sqrt %y : f32
%twice = arith.addi %b, %b : i32
func.return %twice, %root : i32, f32""",
    "%x: i32, %y: f32",
    "i32, f32",
)


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [('send"(%a)', 'send"(%x)', "operand 0 of other.send"), ("addi %b, %b", "addi %b, %a", "result 0")],
)
def test_unknown_operations_do_not_hide_a_difference_elsewhere(old, new, where):
    assert difference(CALLS, CALLS) is None
    assert where in difference(CALLS, CALLS.replace(old, new))


CANCELLING = function(
    """%big = arith.constant 1.0e9 : f32
%one = arith.constant 1.0 : f32
%sum = arith.addf %big, %one : f32
%r = arith.subf %sum, %big : f32
func.return %r : f32""",
    results="f32",
)
RACE = function(
    """%zero = arith.constant 0 : index
%one = arith.constant 1 : index
%three = arith.constant 3 : index
"scf.parallel"(%zero, %three, %one) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}> ({
^body(%i: index):
  memref.store %i, %m[] : memref<index>
  scf.reduce
}) : (index, index, index) -> ()
func.return""",
    "%m: memref<index>",
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(CALLS, CALLS.replace("math.sqrt %y", "arith.negf %y"), id="an unknown operation is replaced"),
        pytest.param(CALLS, CALLS.replace("other.send", "lower.send"), id="an effect is replaced"),
        pytest.param(CANCELLING, constant(0.0, "f32"), id="rounding decides"),
        pytest.param(RACE, RACE.replace("store %i", "store %zero"), id="the iterations race"),
        pytest.param(operation("divsi", 1, 0, "i8"), constant(3, "i8"), id="the result is undefined"),
    ],
)
def test_a_difference_that_may_be_right_gets_no_verdict(before, after):
    with pytest.raises(Declined):
        difference(before, after)


def test_memory_that_is_no_longer_written_or_already_freed_is_a_difference():
    store, free = "memref.store %x, %m[] : memref<i32>", "memref.dealloc %m : memref<i32>"
    lines = ["%m = memref.alloc() : memref<i32>", store, "%r = memref.load %m[] : memref<i32>", "func.return %r : i32"]
    text = function("\n".join(lines), "%x: i32", "i32")
    for broken in ("", f"{store}\n{free}"):
        assert "is undefined in place of" in difference(text, text.replace(store, broken))


def test_a_function_that_cannot_be_run_hides_no_other_and_is_not_called_the_same():
    other = 'func.func @g() {\n"other.loop"() ({ "other.end"() : () -> () }) : () -> ()\nfunc.return\n}\n'
    assert "in @f" in difference(other + SUM, other + SUM.replace("addf", "subf"))
    with pytest.raises(Declined):
        difference(other + SUM, other + SUM)


def test_a_pass_that_is_meant_to_change_results_gets_no_verdict():
    XDSL.passes()["apply-pdl"](output := XDSL.parse(SUM))
    with pytest.raises(Declined):
        XDSL.compare(XDSL.parse(SUM), output, Random(1))
