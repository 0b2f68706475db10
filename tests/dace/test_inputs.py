"""A corpus program runs on the user's own values, or on made-up ones that suit it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from anyorder.fuzz.targets import Case, Subject, Unusable
from anyorder.fuzz.targets.dace.host import corpus, inputs
from anyorder.fuzz.targets.sharing import ask

KERNELS = Path(__file__).parent / "indexed" / "lengths.py"
MATRIX = {"starts": [0, 2, 2, 3], "column": [0, 6, 1], "entry": [1.5, 2, -1], "x": np.arange(1, 8)}


@pytest.fixture(scope="module")
def target(dace_target):
    return dace_target("2.0.0b2")


@pytest.fixture(scope="module")
def kernels(target):
    return {subject.options["function"]: subject for subject in target.load(KERNELS)}


@pytest.fixture
def sparse_file(tmp_path, target, kernels):
    path = tmp_path / "my matrix.v2.sdfg"
    path.write_text(target.adapter_argument(Case(kernels["sparse_product"], ()), 0)["sdfg"])
    return path


def ran(target, subject):
    oracle = target.oracle_for(subject)
    return oracle.inputs.arrays, oracle.expected.arrays


def test_a_scatter_add_into_fewer_bins(target, kernels):
    given, results = ran(target, kernels["shares"])
    assert len(set(given["bin_of"])) > 2
    totals = np.bincount(given["bin_of"], given["mass"])
    np.testing.assert_allclose(results["share"], given["mass"] / totals[given["bin_of"]])


def test_a_histogram_of_floats(target, kernels):
    given, results = ran(target, kernels["histogram"])
    added = results["counts"] - given["counts"]
    assert added.tolist() == np.histogram(given["sample"], 3, (0, 1))[0].tolist()
    assert added.all()


def test_a_short_array_that_is_not_indexed_does_not_narrow_a_gather(target, kernels):
    given, results = ran(target, kernels["gather"])
    assert given["pick"].max() > 5
    np.testing.assert_allclose(results["out"], given["table"][given["pick"]] * given["pair"][1])


def test_a_scatter_gets_distinct_targets(target, kernels):
    given, results = ran(target, kernels["scatter"])
    assert results["out"][given["to"]].tolist() == given["table"][given["key"]].tolist()


def test_divisors_and_indices_that_count_from_one(target, kernels):
    given, results = ran(target, kernels["counted_from_one"])
    assert results["out"].tolist() == (100 // given["table"][given["pick"] - 1]).tolist()


def test_saved_arrays_are_used_and_give_the_symbols(target, sparse_file):
    np.savez(sparse_file.with_suffix(".npz"), **MATRIX)
    (subject,) = target.load(sparse_file)
    assert subject.inputs["symbols"] == {"ROWS": 3, "COLUMNS": 7, "ENTRIES": 3}
    assert ran(target, subject)[1]["y"].tolist() == [15.5, 0, -2]


def test_saved_symbols_size_what_is_made_up(target, sparse_file):
    np.savez(sparse_file.with_suffix(".npz"), ROWS=9)
    assert ran(target, *target.load(sparse_file))[1]["y"].shape == (9,)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"ENTRIES": 4}, r"column has the shape \[3\], and the program takes \[4\]"),
        ({"ROWS": 3.5}, "the symbol ROWS must be a single number"),
        ({"ROWS": np.nan}, "the symbol ROWS must be a single number"),
        ({"column": [0, -1, 1]}, "column has values that uint32 cannot hold"),
        ({"entry": ["a", "b", "c"]}, "entry does not hold numbers"),
        ({"entry": np.array([{}, {}, {}])}, "not a file of arrays"),
        ({"Y": [0, 0, 0]}, "have Y, which the program does not take, and lack y"),
        ({"column": [0, 7, 1]}, r"x\[7\] is outside"),
    ],
)
def test_saved_values_that_do_not_fit_are_refused_and_never_replaced(target, sparse_file, change, reason):
    np.savez(sparse_file.with_suffix(".npz"), **{**MATRIX, **change})
    with pytest.raises(Unusable, match=reason):
        target.oracle_for(*target.load(sparse_file))


def test_one_file_serves_the_functions_that_take_its_names(target, tmp_path):
    np.savez(shutil.copy(KERNELS, tmp_path / "k.py").with_suffix(".npz"), **MATRIX)
    given = {each.options["function"]: set(each.inputs["arrays"]) for each in target.load(tmp_path / "k.py")}
    assert (given["sparse_product"], given["gather"]) == (set(MATRIX), set())


def test_sizes_at_which_a_program_does_nothing_are_passed_over(target, kernels):
    given, results = ran(target, kernels["wide_stencil"])
    assert results["out"][3:-3].tolist() == (given["line"][:-6] + given["line"][6:]).tolist() != []


def test_a_damaged_file_is_named(tmp_path):
    file = tmp_path / "a.npz"
    np.savez_compressed(file, **MATRIX)
    whole, rng = file.read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        file.write_bytes(damaged[: rng.choice([len(whole), len(whole), rng.integers(len(whole))])])
        try:
            inputs.read_saved(file)
        except Unusable as reason:
            refused += "a.npz" in str(reason)
    assert refused > 150


def test_a_function_may_have_a_file_of_its_own(tmp_path):
    for name in ("k.npz", "k.f.npz"):
        (tmp_path / name).touch()
    assert [inputs.file_beside(tmp_path / "k.py", function).name for function in "fg"] == ["k.f.npz", "k.npz"]


def test_plain_cpp_and_an_undeclared_symbol_are_interpreted(target):
    text = """format 1
    graph main {
      symbol flag: int32
      argument A: float64[2]
      state s0 {
      }
      state s1 {
        n2 = tasklet () -> (y) { y = 1 }
        n3 = access A
        n2.y -> n3: A[0]
      }
      s0 -> s1 if (flag > 0)
    }
    """
    saved = json.loads(ask(target.session, "export", target.adapter_argument(Case(Subject(text), ()), 0))["sdfg"])
    del saved["attributes"]["symbols"]
    (tasklet,) = [node for state in saved["nodes"] for node in state["nodes"] if node["type"] == "Tasklet"]

    def with_code(code):
        tasklet["attributes"]["code"] = {"string_data": code, "language": "CPP"}
        return Subject(json.dumps(saved), corpus.SDFG)

    assert ran(target, with_code("int half = 7.9 / 2; // cut\n y = (float)half / 2 + 0.5f;"))[1]["A"][0] == 2
    assert target.oracle_for(with_code("y = 1 & 2 == 2;")) is None


def test_no_size_is_made_up_for_a_symbol_that_the_program_assigns(target):
    text = """format 1
    graph main {
      symbol N: int32
      symbol later: int32
      argument A: float64[N]
      state s0 {
      }
      state s1 {
        n2 = tasklet () -> (y) { y = later }
        n3 = access A
        n2.y -> n3: A[0]
      }
      s0 -> s1 do (later = 2)
    }
    """
    saved = ask(target.session, "export", target.adapter_argument(Case(Subject(text), ()), 0))["sdfg"]
    assigning = saved.replace("later", "N")
    with pytest.raises(Unusable, match="it assigns N, the size of an argument"):
        target.size(Subject(assigning, corpus.SDFG))
    assert target.size(Subject(assigning, corpus.SDFG, inputs={"symbols": {"N": 2}}))
