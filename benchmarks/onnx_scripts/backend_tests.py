"""How many of the models in onnx.backend.test are accepted and judged. It runs in the interpreter that has ONNX."""

import os
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from random import Random

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2] / "fuzz" / "targets" / "onnx"))

import numpy as np
import onnx
from guest.judging import running
from guest.judging.oracle import Original
from guest.storage import corpus
from onnx.backend.test.case import model as model_cases
from onnx.backend.test.case import node as node_cases


def arrays_of(case):
    given = [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in case.data_sets[0][0]]
    given = [np.asarray(each) if isinstance(each, np.generic) else each for each in given]
    return dict(zip((value.name for value in case.model.graph.input), given, strict=False))


def runs_in_onnxruntime(case):
    try:
        running.outputs_of(running.plain_session(case.model.SerializeToString()), arrays_of(case))
    except Exception:
        return False
    return True


def storable(array):
    """An .npz file holds neither objects nor the types that numpy lacks."""
    if array.dtype.kind == "O":
        return array.astype(str)
    return array if array.dtype.kind in "fiubU" and array.dtype.isbuiltin == 1 else array.astype(np.float32)


def why_unjudged(case, folder, with_inputs):
    path = folder / f"{case.name}{with_inputs}.onnx"
    onnx.save(case.model, path)
    arrays = {name: storable(each) for name, each in arrays_of(case).items() if isinstance(each, np.ndarray)}
    if with_inputs and arrays:
        np.savez(path.with_suffix(".npz"), **arrays)
    try:
        model = corpus.read(str(path))
        objection = Original(model, Random(0)).judge(model)
    except Exception as error:
        return f"refused: {error}"
    return objection and f"{objection.kind}: {objection.message}"


def is_judged(case, folder, inputs):
    """In a process of its own, since some made-up inputs kill onnxruntime."""
    if not os.fork():
        if why := why_unjudged(case, folder, inputs == "its own"):
            print(f"{case.name}, {inputs} inputs: {why[:300]}", flush=True)
        os._exit(1 if why else 0)
    return os.wait()[1] == 0


def main():
    warnings.simplefilter("ignore")
    cases = [*node_cases.collect_testcases(None), *model_cases.collect_testcases()]
    cases = [case for case in cases if case.model is not None and runs_in_onnxruntime(case)]
    judged = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for inputs in ("its own", "made-up"):
            for case in cases:
                judged[inputs] += is_judged(case, Path(folder), inputs)
    for inputs, count in judged.items():
        print(f"with {inputs} inputs: {count} of {len(cases)} judged ({count / len(cases):.1%})")


if __name__ == "__main__":
    main()
