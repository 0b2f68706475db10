"""The parts that need no DaCe."""

import ast
import gzip
import json
from random import Random

import numpy as np
import pytest

from anyorder.fuzz.model import PassStep, Subject, Unusable
from anyorder.fuzz.targets.dace.host import corpus, inputs, script
from anyorder.fuzz.targets.dace.host.planning import SETUP, CasePlanner

SAVED = json.dumps({"type": "SDFG", "attributes": {"name": "café"}}, indent=1, ensure_ascii=False)
SOURCE = """import dace

@dace.program
def helper(A: dace.float64[4]):
    A[0] = 1

@dace.program
def other(A: dace.float64[4]):
    A[1] = 2

@dace.program
def kernel(A: dace.float64[4], unused: dace.int32):
    helper(A)
    A[2] = 3
"""


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SAVED.encode(),
        SAVED.replace("\n", "\r\n").encode() + b"\r\n\r\n",
        gzip.compress(SAVED.encode(), mtime=0),
    ],
)
def test_an_sdfg_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "clean.sdfg").write_text(SAVED, encoding="utf-8")
    (tmp_path / "my graph.sdfg").write_bytes(content)
    assert corpus.read_sdfg(tmp_path / "my graph.sdfg") == corpus.read_sdfg(tmp_path / "clean.sdfg")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a saved SDFG"),
        (SAVED.encode()[:-5], "not a saved SDFG"),
        (SAVED.encode("utf-16"), "not a saved SDFG"),
        (gzip.compress(SAVED.encode(), mtime=0)[:-9], "not a saved SDFG"),
        (b"[" * 200_000, "not a saved SDFG"),
        (b'{"type": "Memlet"}', "it is JSON, but"),
        (gzip.compress(b" " * (corpus.MAX_BYTES + 1), 1), "more than 64 MiB"),
    ],
    ids=["empty", "cut", "utf-16", "cut gzip", "deep", "other JSON", "huge"],
)
def test_a_bad_sdfg_file_is_refused_with_the_reason(tmp_path, content, reason):
    (tmp_path / "bad.sdfgz").write_bytes(content)
    with pytest.raises(Unusable, match=reason):
        corpus.read_sdfg(tmp_path / "bad.sdfgz")


def test_python_source_reads_the_same_with_a_bom_and_crlf(tmp_path):
    (tmp_path / "kernel.py").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    assert corpus.read_python(tmp_path / "kernel.py") == SOURCE


def test_a_script_that_never_mentions_dace_is_not_run(tmp_path):
    (tmp_path / "setup.py").write_text("raise SystemExit")
    with pytest.raises(Unusable, match="no @dace"):
        corpus.read_python(tmp_path / "setup.py")


def test_smaller_sources_keep_the_function_and_what_it_calls():
    smaller = list(corpus.smaller_sources(SOURCE, "kernel"))
    assert "def other" not in smaller[0]
    assert all(corpus.source_size(source) < corpus.source_size(SOURCE) for source in smaller)
    assert all("def kernel" in source and "def helper" in source for source in smaller)
    assert any("unused" not in source for source in smaller)
    assert any("A[2]" not in source for source in smaller)


GUESS = {
    "symbols": {"N": 9, "BINS": 3},
    "lengths": [3, 4, 9],
    "arrays": {"bin": {"dtype": "int32", "shape": [9]}, "mass": {"dtype": "float64", "shape": [9, 4]}},
}


def test_made_up_integers_index_even_a_container_that_is_no_argument():
    made = inputs.make_up(GUESS, {"seed": 5})["arrays"]
    assert set(made["bin"]["values"]) == {0, 1, 2}
    assert np.min(made["mass"]["values"]) > 0


def test_given_inputs_are_kept_where_they_fit():
    given = {"bin": {"dtype": "int32", "values": [7] * 9}, "mass": {"dtype": "float64", "values": [1.0]}}
    made = inputs.make_up(GUESS, {"arrays": given})["arrays"]
    assert made["bin"]["values"] == [7] * 9
    assert np.shape(made["mass"]["values"]) == (9, 4)


def test_huge_arguments_are_refused():
    with pytest.raises(Unusable, match="make their sizes symbols"):
        inputs.make_up({"symbols": {}, "arrays": {"A": {"dtype": "float64", "shape": [10**6, 10**6]}}}, {})


def test_a_corpus_program_is_tried_at_every_match_as_given_and_simplified():
    def survey(first, names):
        return {"Tile": ["c"] if first else ["a", "b"]}

    planned = CasePlanner(survey, {"Tile": 1, "simplify": 1}, Random(0), {"Tile": 1}, 2).for_corpus(Subject(""))
    simplified = (PassStep("simplify", SETUP), PassStep("Tile", "c"))
    assert set(planned) == {(PassStep("Tile", "a"),), (PassStep("Tile", "b"),), (PassStep("simplify"),), simplified}


def test_a_pass_with_many_matches_does_not_crowd_out_a_rare_one():
    def survey(first, names):
        return {"Common": [str(number) for number in range(100)], "Rare": ["only"]}

    for seed in range(20):
        planner = CasePlanner(survey, {"Common": 1, "Rare": 1}, Random(seed), {"Common": 1, "Rare": 1}, 2)
        assert any(steps[-1].name == "Rare" for steps in planner.for_generated(has_regions=False))


def test_a_programs_text_stays_text_in_a_script():
    hostile = 'x"\n\rimport evil\\ \x0c """'
    built = {"calls": [{"kind": "simplify", "options": {}}]}
    other = script.OtherOrder(built, hostile, hostile)
    text = script.write([hostile], built, script.races(hostile, {}, ""), rerun="until it fails", other=other)
    nodes = list(ast.walk(ast.parse(text)))
    assert "evil" not in {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert hostile in {node.value for node in nodes if isinstance(node, ast.Constant)}
