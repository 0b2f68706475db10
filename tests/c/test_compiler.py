"""Batches, schedules, and what happens when a variant or the compiler misbehaves."""

import shlex

import numpy as np
import pytest

from anyorder import ir
from anyorder.ir.c import Compiler, NoCompilerError, Variant, emit


def writes(*codes, subset="A[0]", name="A", label=""):
    b = ir.Builder()
    state = b.state()
    b.array(name, [1], "int64")
    for code in codes:
        b.compute(state, code, {}, {"y": (b.add_access(state, name), subset)}, label=label)
    return Variant(b.program, ir.Inputs({}, {name: np.zeros(1, "int64")}))


def endless():
    b = ir.Builder()
    state = b.state()
    b.add_transition(state, state)
    return Variant(b.program, ir.Inputs())


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_a_batch_is_one_call(compiler):
    before = compiler.calls
    runs = compiler.run([writes(f"y = {number}") for number in range(30)])
    assert [run.outputs["A"][0] for run in runs] == list(range(30))
    assert compiler.calls == before + 1
    assert compiler.run([]) == []


def test_a_crash_or_a_hang_costs_one_variant(compiler):
    wild = writes("y = 1", subset=f"A[{2**50}]")
    runs = compiler.run([writes("y = 1"), wild, writes("y = 2"), endless(), writes("y = 3")], timeout=1)
    assert [run.status for run in runs] == ["ok", "crashed", "ok", "hung", "ok"]
    assert [run.outputs["A"][0] for run in runs[::2]] == [1, 2, 3]


def test_unusable_variants_are_rejected_with_the_reason(compiler):
    without_input = Variant(writes("y = 1").program, ir.Inputs())
    runs = compiler.run([without_input, writes("y = unknown"), writes("y = 4")])
    assert [run.status for run in runs] == ["rejected", "rejected", "ok"]
    assert "A must be int64[1]" in runs[0].message
    assert "unknown has no value" in runs[1].message


def test_only_what_the_compiler_refuses_is_rejected(compiler, tmp_path, monkeypatch):
    body = f'grep -q 666LL batch.c && echo "error: no" >&2 && exit 1\nexec {shlex.join(compiler.command)} "$@"'
    monkeypatch.setenv("CC", str(script(tmp_path / "picky cc", body)))
    runs = Compiler.find().run([writes(f"y = {number}") for number in (1, 666, 3)])
    assert [(run.status, run.message) for run in runs] == [("ok", ""), ("rejected", "error: no"), ("ok", "")]


def test_a_compiler_without_openmp_still_works(compiler, tmp_path, monkeypatch):
    body = f'case "$*" in *-fopenmp*) exit 1;; esac\nexec {shlex.join(compiler.command)} "$@"'
    monkeypatch.setenv("CC", f"{script(tmp_path / 'cc', body)} -DEXTRA")
    plain = Compiler.find()
    assert not plain.openmp
    assert plain.run([writes("y = 5")])[0].outputs["A"][0] == 5


@pytest.mark.parametrize(
    ("cc", "reason"),
    [("no-such-cc", "CC names no-such-cc"), ("true", "does not work"), ("false", "does not work"), ("'", "quotation")],
)
def test_a_useless_cc_is_named(cc, reason, monkeypatch):
    monkeypatch.setenv("CC", cc)
    with pytest.raises(NoCompilerError, match=reason):
        Compiler.find()


def test_no_compiler_at_all(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NoCompilerError, match="no C compiler: cc is not on the PATH"):
        Compiler.find()


def test_the_schedule_decides_a_race_and_repeats(compiler):
    racy = writes("y = 1", "y = 2")
    runs = compiler.run([racy._replace(schedule=seed) for seed in range(8)] * 2)
    winners = [int(run.outputs["A"][0]) for run in runs]
    assert winners[:8] == winners[8:]
    assert set(winners) == {1, 2}


def test_names_and_labels_never_reach_the_c(compiler):
    label = 'zq"); */ \\ %n %s\n#error é'
    variant = writes("zq_local = 6\ny = zq_local", subset="zq_array[0]", name="zq_array", label=label)
    tasklet = next(node for node in variant.program.all_nodes() if isinstance(node, ir.Tasklet))
    ir.Editor(variant.program).update_node(tasklet, side_effects=True)
    assert "zq" not in emit(variant.program)
    (run,) = compiler.run([variant])
    assert (run.outputs["zq_array"][0], run.effects) == (6, [(label, ())])
