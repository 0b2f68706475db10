"""The interpreter computes what DaCe's compiled code does, for every operator, type and place of an expression."""

import itertools
import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from anyorder.fuzz.targets import Case

# Four rows of two operands. None is 0, and the rows have every pair of signs.
SIGNED, UNSIGNED = ([7, -7, 100, -3], [2, 3, -9, -5]), ([7, 2, 200, 3], [2, 3, 9, 250])
FLOATS = [1.1, -7.3, 100.7, -0.3], [3.0, 0.7, -9.1, -5.0]
OPERANDS = {
    "bool": ([1] * 4, [1] * 4),
    **dict.fromkeys(("int8", "int32"), SIGNED),
    "int64": ([2**30 + 1, -7, 100, -3], SIGNED[1]),
    "uint8": UNSIGNED,
    "uint32": ([2**32 - 5, 2, 200, 3], UNSIGNED[1]),
    **dict.fromkeys(("float32", "float64"), FLOATS),
}
WHOLE = [dtype for dtype in OPERANDS if "float" not in dtype]
NUMBERS = [dtype for dtype in OPERANDS if dtype != "bool"]
SYMBOLS = {"N": 7, "M": 3, "K": -8}

ANY_PAIR = ["A + B", "A - B", "A * B", "A / B", "A // B", "A < B", "A == B", "min(A, B)", "max(A, B)"]
ANY_PAIR += ["(A if A > 5 else B) - 8", "(A - B) / 2", "A < B < 1"]
WHOLE_PAIR = ["A % B", "A & B", "A | B", "A ^ B"]
ANY_ONE = [
    "-A",
    "not A",
    "abs(B - 5)",
    "A / 3",
    "A * 0.1",
    "3 - A",
    "B ** 2",
    "B ** 3.0",
    "B ** 0",
    "B ** -1",
    "B ** -2",
]
ANY_ONE += [
    "abs(B) ** 0.5",
    "abs(B) ** 1.5",
    "B ** (N - 5)",
    "B ** (N - 8)",
    "2 ** (A > 5)",
    "Min(B, 2.5)",
    "Max(B, 2)",
]
ANY_ONE += ["sign(B)", "heaviside(B, B)", "reciprocal(B)", "py_mod(A, B)", "py_floor(A, B)", "isnan(B)", "A and B"]
ANY_ONE += ["dace.float32(A) / 3", "dace.int32(B) / 2", "dace.float64(A) / 3", "dace.bool_(A)", "int(B)", "float(A)"]
ANY_ONE += [f"{name}(abs(B))" for name in ("sqrt", "log", "math.sqrt", "math.log", "math.log10", "log2", "log1p")]
ANY_ONE += [f"{name}(B / 2)" for name in ("sin", "math.cos", "tanh", "floor", "ceil", "trunc", "round", "fabs", "atan")]
ANY_ONE += ["exp(B / 50)", "expm1(B / 50)", "hypot(A, B)", "fmin(A, B)", "fmax(A, B)", "fmod(A, B)", "atan2(A, B)"]
ANY_ONE += ["pow(B, 2)", "math.pow(B, 2)", "math.pow(B, 2.0)", "IfExpr(A > 5, A, 0.5)"]
WHOLE_ONE = ["~A", "B << 4", "A >> 1", "A % -4", "int_floor(A, 2)", "int_ceil(B, 2)", "Mod(A, B)", "dace.uint8(A)"]
STATEMENTS = ["t{k} = B\nt{k} = t{k} / 2.5 + 7\nRESULT = t{k}", "t{k} = B\nt{k} *= 3\nRESULT = t{k} / 2"]
STATEMENTS += ["t{k}: dace.int32 = B\nRESULT = t{k} / 2", "if A - 8 < 0:\n    RESULT = 1\nelse:\n    RESULT = 2"]
INDICES = ["K // 3", "(K + 1) // 2", "N // 2", "N // -2", "K % 3", "(K - N) % 4", "N % M", "int_floor(K, M)"]
INDICES += ["int_ceil(K, M)", "int_ceil(N, 2)", "min(N, K)", "max(N, M, K)", "abs(K)", "M ** 2", "N * K // 5"]
TRANSITIONS = [*INDICES, "N / 2", "N ** -1", "a_uint32_rows[1] - 3", "a_float32_rows[0] / 3", "K < N"]
SHAPES = ["N // 2", "(N + 1) // 2", "N // M + 1", "int_ceil(N, M)", "N * M // 4", "N % 4", "N / 2"]


def in_tasklets():
    pairs = [*itertools.combinations_with_replacement(OPERANDS, 2), ("uint32", "int8"), ("float32", "int64")]
    forms = [(form, a, b) for a, b in pairs for form in ANY_PAIR + WHOLE_PAIR * (a in WHOLE and b in WHOLE)]
    forms += [(form, a, a) for a in NUMBERS for form in ANY_ONE + WHOLE_ONE * (a in WHOLE) + STATEMENTS]
    for k, (form, a, b) in enumerate(forms):
        code = re.sub(r"\bB\b", f"b_{b}", re.sub(r"\bA\b", f"a_{a}", form.format(k=k)))
        yield code if "RESULT" in code else f"RESULT = {code}"


@pytest.mark.parametrize("release", ["1.0.2", "2.0.0b2"])
def test_the_interpreter_agrees_with_compiled_code(tmp_path, dace_python, dace_target, release):
    places = {"tasklet": list(in_tasklets()), "subset": INDICES, "subscript": INDICES}
    places |= {"transition": TRANSITIONS, "shape": SHAPES}
    operands = {
        f"{side}_{dtype}": np.array(values, dtype)
        for dtype, sides in OPERANDS.items()
        for side, values in zip("ab", sides, strict=True)
    }
    dtypes = {name: values.dtype.name for name, values in operands.items()}
    (tmp_path / "all.json").write_text(json.dumps({"rows": 4, "dtypes": dtypes, "places": places}))
    builder = Path(__file__).with_name("expression_graph.py")
    subprocess.run([dace_python(release), builder, "all.json"], cwd=tmp_path, check=True)
    given = {f"{name}_rows": values for name, values in operands.items()}
    np.savez(tmp_path / "all.npz", ramp=np.arange(-100, 101), **given, **SYMBOLS)

    target = dace_target(release)
    (subject,) = target.load(tmp_path / "all.sdfg")
    oracle = target.oracle_for(replace(subject, origin="all.sdfg"))
    compiled = target._compiler.untransformed(Case(subject, ()), 0)

    assert oracle is not None
    assert compiled.failure is None
    differences = []
    for place, codes in places.items():
        ours, theirs = (each.arrays[place].reshape(-1, len(codes)).T for each in (oracle.expected, compiled))
        # Far below float32's rounding, so that the wrong width shows. The C library's log10f is off in the last bit.
        tolerance = [[2e-7 if "log10" in code else 1e-12] for code in codes]
        differing = ~np.isclose(ours, theirs, rtol=np.array(tolerance), atol=0, equal_nan=True).all(axis=1)
        differences += [f"{place}: {codes[k]!r}: {ours[k]} against {theirs[k]}" for k in np.flatnonzero(differing)]
    assert not differences, "\n".join(differences)
