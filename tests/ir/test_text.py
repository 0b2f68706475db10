import contextlib
import json
import random
import re

import pytest
from ir_helpers import TOUR, one_state, program, source

from anyorder import ir
from anyorder.ir.limits import MAX_TEXT

TEXT = TOUR.read_text()


def test_the_tour_is_printed_as_it_is_written():
    assert ir.to_text(ir.parse(TEXT)) == TEXT


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \t\n\n"),
        "# café {\n" + TEXT.replace("\n", "  # né }\n"),
        TEXT.replace("  ", "\t").rstrip(),
    ],
    ids=["bom-crlf", "cr", "blanks", "comments", "tabs"],
)
def test_files_as_people_save_them(saved, tmp_path):
    path = tmp_path / "my é program.air"
    path.write_bytes(saved.encode())
    assert ir.to_text(ir.load(path)) == TEXT


def test_labels_are_only_text():
    builder = ir.Builder('a "name" {')
    labels = ['"} # \\', "é\n\u2028\x00\ud800"]
    for label in labels:
        builder.add_tasklet(builder.state(label), [], [], "", label=label)
    again = ir.parse(ir.to_text(builder.program).encode().decode())
    assert again.name == 'a "name" {'
    assert [state.label for state in again.states()] == [node.label for node in again.all_nodes()] == labels


def test_numbered_names_keep_their_ids_and_others_get_new_ones():
    graph = program("argument A: int8 | state s4 { | n4 = access A | n2 = access A | x = access A | }")
    assert list(graph.by_id()) == [4, 5, 2, 6]
    assert ir.Editor(graph).add_state(graph).id == 7


def tasklet(code):
    return source(f"state s {{\nt = tasklet () -> () {{ {code} }}\n}}")


NESTED = "state s { | g = graph g () -> () { | "
MALFORMED = [
    ("", 1, 1, "expected 'format'"),
    ("format 2\n", 1, 8, "this is format 2"),
    ("format 1\ngraph g {\n", 2, 9, "never closed"),
    (source("") + "}", 5, 1, "the end of the file"),
    (source("argument A: double[3]"), 3, 13, "one of bool"),
    (source("argument A: int8[3 +]"), 3, 18, "invalid syntax"),
    (source("symbol N | argument N: int8"), 4, 10, "defined twice"),
    (source("symbol lambda"), 3, 8, "cannot be a name"),
    (source('state s "oops {'), 3, 9, "does not end"),
    (source("state s {} | s -> t"), 4, 6, "no state called t"),
    (source("state s { | a = access A | a -> b | }"), 5, 6, "no node called b"),
    (source("state s { | a = access A | a -> a: A[0:] | }"), 5, 11, "a start and an end"),
    (source("state s { | t = tasklet () -> () { |   x = 1 |   y = f(x) | } | }"), 6, 7, "unknown function f"),
    (tasklet("y = __import__('os')"), 4, 39, "unexpected character"),
    (tasklet("y = x.real"), 4, 28, "not part of the IR"),
    (tasklet("import os"), 4, 24, "only assignments"),
    (tasklet("y = 99999999999999999999"), 4, 28, "64 bits"),
    (tasklet("y = 1" + " + 1" * 500), 4, 28, "nested more than"),
    (tasklet("y = " + "-" * 9000 + "x"), 4, 24, "nested more than"),
    (tasklet("y = " + "(" * 900 + "x" + ")" * 900), 4, 228, "too many nested"),
    (tasklet("y = " + "(0 < " * 50 + "x" + " < 1)" * 50), 4, 229, "nested more than"),
    (tasklet("y = 1" + " " * 30000), 4, 20001, "line is longer"),
    (source(NESTED * 500), 68, 22, "nested more than"),
]


@pytest.mark.parametrize(("text", "line", "column", "reason"), MALFORMED, ids=[case[3] for case in MALFORMED])
def test_errors_have_a_line_and_a_column(text, line, column, reason):
    with pytest.raises(ir.ParseError) as caught:
        ir.parse(text)
    assert reason in caught.value.reason
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"format 1\n" + b"#" * MAX_TEXT, "line 2, column .*larger than"),
        (b"format 1\n# caf\xe9", "line 2, column 6: the file is not UTF-8"),
        (TEXT.replace("A[k, 0:4]", "A[k]").encode(), r"line 59, column 5: .*\[rank-mismatch\]"),
    ],
    ids=["large", "latin-1", "invalid"],
)
def test_loading_names_the_place(content, message, tmp_path):
    (tmp_path / "p.air").write_bytes(content)
    with pytest.raises(ir.ParseError, match=f"p.air: {message}"):
        ir.load(tmp_path / "p.air")


def test_mutated_text_is_refused_or_works_throughout():
    rng = random.Random(0)
    tokens = re.findall(r"\w+|\s+|.", TEXT)
    alike = {}
    for token in [*tokens, "1.5", "0", "-", "\x00", "é", '"', "#", "inf"]:
        alike.setdefault((token[0].isdigit(), token[0].isalpha(), token[0] == "n"), []).append(token)
    valid = 0
    for _ in range(1500):
        mutant = list(tokens)
        for _ in range(rng.choice([1, 1, 2])):
            at = rng.randrange(len(mutant))
            first = mutant[at][:1]
            similar = rng.choice(alike.get((first.isdigit(), first.isalpha(), first == "n"), tokens))
            mutant[at] = rng.choice(["", rng.choice(tokens), similar, similar])
        with contextlib.suppress(ir.IRError):
            graph = ir.parse("".join(mutant))
            ir.validate(graph)
            valid += 1
            assert ir.to_text(ir.parse(ir.to_text(graph))) == ir.to_text(graph)
            ir.interpret(graph, ir.make_inputs(graph), budget=500, summaries=True)
    assert 30 < valid < 750


def test_plain_data_may_leave_out_defaults():
    data = {
        "containers": [{"name": "A", "dtype": "int8", "shape": ["2"]}],
        "states": [{"id": 0, "nodes": [{"id": 1, "kind": "access", "data": "A"}]}],
    }
    assert ir.to_text(ir.from_data(data)) == ir.to_text(one_state("argument A: int8[2]", "a = access A"))


def test_bad_plain_data_is_refused():
    data = ir.to_data(ir.parse(TEXT))
    with pytest.raises(ir.IRError, match="format 2"):
        ir.from_data({**data, "format": 2})
    with pytest.raises(ir.IRError, match="malformed"):
        ir.from_data(json.loads(json.dumps(data).replace('"src": 1,', '"src": 999,')))
