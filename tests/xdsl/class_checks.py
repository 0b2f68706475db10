"""Tests of the class. They need xDSL, so `test_xdsl_class.py` runs them in the interpreter that has it."""

from random import Random

import pytest
from xdsl_guest import XDSL, Arranger, Declined, DominanceError, difference

MEMORY = """
func.func @f(%m: memref<4xi32>, %x: i32) -> i32 {
  %i = arith.constant 1 : index
  %a = memref.load %m[%i] : memref<4xi32>
  %b = memref.load %m[%i] : memref<4xi32>
  %twice = arith.addi %x, %x : i32
  memref.store %twice, %m[%i] : memref<4xi32>
  %c = memref.load %m[%i] : memref<4xi32>
  %sum = arith.addi %a, %b : i32
  %out = arith.subi %sum, %c : i32
  func.return %out : i32
}"""
DIAMOND = """
func.func @f(%c: i1, %x: i32) -> i32 {
  cf.cond_br %c, ^left, ^right
^left:
  %y = arith.addi %x, %x : i32
  cf.br ^end(%y : i32)
^right:
  cf.br ^end(%x : i32)
^end(%z: i32):
  func.return %z : i32
}"""


def listings(text, count=40):
    original = XDSL.parse(text)
    for seed in range(-1, count):
        XDSL.present(program := XDSL.copy(original), Arranger(seed))
        yield program


def names(program):
    return [op.results[0].name_hint if op.results else op.name for op in program.module.walk()]


@pytest.mark.parametrize("text", [MEMORY, DIAMOND])
def test_every_listing_is_valid_computes_the_same_and_reads_back(text):
    def uses(program):
        values = [each for op in program.module.walk() for each in op.operands]
        return [[(use.operation.name, use.index) for use in each.uses] for each in values]

    texts = set()
    for program in listings(text):
        XDSL.validate(program)
        assert XDSL.compare(XDSL.parse(text), program, Random(1)) is None
        texts.add(printed := XDSL.print(program))
        assert uses(XDSL.copy(XDSL.parse(printed))) == uses(program)
    assert len({each[each.index('"builtin.module"') :] for each in texts}) > 3
    assert any(each.startswith("// USE-LIST") for each in texts)


def test_reads_pass_each_other_but_no_write():
    orders = {tuple(each for each in names(one) if each in ("a", "b", "memref.store", "c")) for one in listings(MEMORY)}
    assert orders == {("a", "b", "memref.store", "c"), ("b", "a", "memref.store", "c")}


@pytest.mark.parametrize(
    "middle",
    ['riscv.label "here"', "%r = rv32.li 3 : !riscv.reg<t0>", '"other.unknown"() : () -> ()'],
)
def test_nothing_passes_a_label_a_named_register_or_an_unregistered_operation(middle):
    text = f"%a = arith.constant 1 : i32\n{middle}\n%b = arith.constant 2 : i32"
    assert len({tuple(names(each)) for each in listings(text, 8)}) == 1


@pytest.mark.parametrize(
    "text",
    [
        DIAMOND.replace("return %z", "return %y"),
        "%b = arith.addi %a, %a : i32\n%a = arith.constant 1 : i32",
        '%a = "test.op"() ({ "test.termop"(%a) : (i32) -> () }) : () -> i32',
    ],
)
def test_dominance_rejects_what_the_verifier_accepts(text):
    XDSL.parse(text).module.verify()
    with pytest.raises(DominanceError):
        XDSL.validate(XDSL.parse(text))


def test_an_e_graph_and_unreachable_code_may_use_a_value_early():
    XDSL.validate(XDSL.parse("%c = equivalence.class %a : i32\n%a = arith.addi %c, %c : i32"))
    XDSL.validate(XDSL.parse(DIAMOND.replace("return %z : i32", "return %z : i32\n^never:\n  func.return %y : i32")))


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("subi %sum, %c", "subi %c, %sum", "result 0"),
        ("func.return", "memref.store %sum, %m[%i] : memref<4xi32>\nfunc.return", "item [1] of argument 0"),
        ('"test.op"(%x)', '"test.op"(%a)', "operand 0 of test.op"),
        ('"test.op"(%x) : (i32) -> ()', "", "the return comes in the place of test.op"),
    ],
)
def test_the_interpreter_sees_results_buffers_and_test_operations(old, new, where):
    text = MEMORY.replace("func.return", '"test.op"(%x) : (i32) -> ()\nfunc.return')
    assert where in difference(text, text.replace(old, new))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (MEMORY.replace("constant 1", "constant -1"), MEMORY),
        (MEMORY, MEMORY.replace("%x: i32)", "%x: i32, %more: i32)")),
        (MEMORY, MEMORY.replace("arith.addi %x, %x : i32", '"other.double"(%x) : (i32) -> i32')),
        (MEMORY, MEMORY.replace("arith.constant 1 : index", '"test.op"() : () -> index')),
        ("%unused = arith.constant 1 : i32", "builtin.module {}"),
    ],
)
def test_what_it_cannot_compare_is_not_called_the_same(before, after):
    with pytest.raises(Declined):
        difference(before, after)


def test_an_unused_operation_in_the_module_itself_changes_nothing():
    padded = "%unused = arith.constant 7 : i32" + MEMORY
    assert difference(MEMORY, padded) is None and difference(padded, MEMORY) is None


@pytest.mark.parametrize("branch", ["^end(%y : i32)", "^end(%x : i32)"])
def test_both_sides_of_a_branch_are_run_with_every_seed(branch):
    wrong = DIAMOND.replace(f"cf.br {branch}", "%w = arith.constant 99 : i32\ncf.br ^end(%w : i32)")
    assert all(XDSL.compare(XDSL.parse(DIAMOND), XDSL.parse(wrong), Random(seed)) for seed in range(30))


def test_damage_is_noticed():
    invalid, *others = (make() for make in XDSL.damage(XDSL.parse(MEMORY), Random(1)))
    with pytest.raises(DominanceError):
        XDSL.validate(invalid)
    assert XDSL.compare(XDSL.parse(MEMORY), others[0], Random(1))


@pytest.mark.parametrize("text", [MEMORY, DIAMOND])
def test_the_reducer_gets_down_to_one_operation_that_is_wanted(text):
    program = XDSL.parse(text)
    while True:
        candidates = filter(None, (make() for make in XDSL.smaller(program)))
        fitting = (each for each in candidates if "arith.addi" in XDSL.summary(each))
        if (smaller := next((each for each in fitting if XDSL.size(each) < XDSL.size(program)), None)) is None:
            break
        program = smaller
    assert XDSL.size(program)[0] == 2


def test_near_misses_are_valid_and_leave_the_body_of_a_named_operation_alone():
    arguments = "%a: memref<2xf32>, %b: memref<2xf32>"
    named = "linalg.mul ins(%a, %a : memref<2xf32>, memref<2xf32>) outs(%b : memref<2xf32>)"
    original = XDSL.parse(f"{MEMORY}\nfunc.func @g({arguments}) {{\n{named}\nfunc.return\n}}")
    programs = [XDSL.mutate(original, Random(seed)) for seed in range(40)]
    assert len(set(map(XDSL.print, programs))) > 30
    for name in ("test.op", "arith.constant", "memref.store"):
        assert any(XDSL.summary(each)[name] > XDSL.summary(original)[name] for each in programs)
    for program in programs:
        XDSL.validate(program)
        bodies = (op.body.block for op in program.module.walk() if op.name == "linalg.mul")
        assert all(len(body.ops) == 2 and tuple(body.first_op.operands) == body.args[:2] for body in bodies)


@pytest.mark.parametrize("line", ["%t = pdl.type", "%c = equivalence.class %a : i32", "%r = rv32.li 3 : !riscv.reg"])
def test_rules_e_graphs_and_assembly_get_no_near_misses(line):
    with pytest.raises(Declined):
        XDSL.mutate(XDSL.parse(f"%a = arith.constant 1 : i32\n{line}"), Random(1))


LIT = """\
// RUN: xdsl-opt %s --split-input-file -p 'cse,arith-add-fastmath{flags=nnan,nsz}' | \\
// RUN:   xdsl-opt --passes=dce|$XDSL_MLIR_OPT -p cse | filecheck %s
// RUN: xdsl-opt -p "cse,eqsat-add-costs{cost-file=\\"%p/é.json\\"},no-such-pass,dce" %s
%a = arith.constant 1 : i32
// CHECK: a

// -----
%b = arith.constant 2 : i32
// -----
"""


@pytest.mark.parametrize("saved", [LIT, "\ufeff" + LIT.replace("\n", "\r\n")])
def test_each_pass_of_each_run_line_meets_each_part(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my tests").mkdir()
    (file := tmp_path / "my tests" / "a.mlir").write_bytes(saved.encode())
    cse, fast = ("cse", {}), ("arith-add-fastmath", {"flags": ("nnan", "nsz")})
    costs = ("eqsat-add-costs", {"cost_file": "my tests/é.json"})
    assert [(each["text"], each["setup"] + each["passes"]) for each in XDSL.read(str(file))] == [
        (text, steps)
        for text in ("%a = arith.constant 1 : i32", "%b = arith.constant 2 : i32")
        for steps in ([cse], [cse, fast], [cse, fast, ("dce", {})], [cse, costs])
    ]


@pytest.mark.parametrize("line", ["xdsl-opt %s -p 'cse", "xdsl-opt %s -p cse{", "xdsl-opt %s --verify-diagnostics"])
def test_a_file_that_cannot_be_used_says_why(tmp_path, line):
    (file := tmp_path / "a.mlir").write_text(f"// RUN: {line}\n{MEMORY}")
    with pytest.raises(ValueError, match="RUN line"):
        list(XDSL.read(str(file)))


def test_a_long_module_is_cut_by_function_and_keeps_callees(tmp_path):
    caller = "func.func @main(%c: i1, %x: i32) {\n%y = func.call @f(%c, %x) : (i1, i32) -> i32\nfunc.return\n}"
    others = MEMORY.replace("@f", "@g") + MEMORY.replace("@f", "@h")
    (file := tmp_path / "a.mlir").write_text(f"// RUN: xdsl-opt %s -p cse\n{caller}{DIAMOND}{others}")
    pieces = {each["name"]: XDSL.parse(each["text"]).module.ops for each in XDSL.read(str(file))}
    assert {name: [op.sym_name.data for op in ops] for name, ops in pieces.items()} == {
        "@main": ["main", "f"],
        "@f": ["f"],
        "@g": ["g"],
        "@h": ["h"],
    }


def test_a_csl_function_may_use_the_values_of_another():
    text = """csl.func @a() {\n%m = "test.op"() : () -> i32\ncsl.return\n}\ncsl.func @b() {\ncsl.return\n}"""
    program = XDSL.parse(text)
    first, second = (function.body.block for function in program.module.ops)
    second.insert_op_before(type(first.first_op)(first.first_op.results), second.last_op)
    XDSL.validate(program)


def test_a_pass_that_is_given_a_position_declines_other_listings():
    text = """%a = "test.op"() : () -> i32\n%zero = arith.constant 0 : i32\n%b = arith.addi %a, %zero : i32"""
    apply = XDSL.passes()["apply-individual-rewrite"]
    options = {"matched_operation_index": 3, "operation_name": "arith.addi"}
    options["pattern_name"] = "SignlessIntegerBinaryOperationZeroOrUnitRight"
    reversed_, as_written = listings(text, 1)
    apply(as_written, **options)
    assert "arith.addi" not in XDSL.summary(as_written)
    with pytest.raises(Declined):
        apply(reversed_, **options)
