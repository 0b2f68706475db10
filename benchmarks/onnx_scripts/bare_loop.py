"""The baseline of onnx_campaigns.py: present, optimise, check and run, with nothing of anyorder.

It runs in the interpreter that has the tools. It reads the tool's name, a count of presentations and models as JSON
from standard input, and prints the variants that it finished and its CPU seconds.
"""

import contextlib
import json
import logging
import mmap
import os
import random
import resource
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnx
import onnxruntime

LEVEL = onnxruntime.GraphOptimizationLevel


def optimiser(tool):
    if tool == "onnxruntime":
        return lambda model: model
    module = __import__("onnxscript.optimizer" if tool == "onnxscript" else tool)
    return {
        "onnxscript": lambda model: module.optimizer.optimize(model),
        "onnxslim": lambda model: module.slim(model),
        "onnxoptimizer": lambda model: module.optimize(model),
        "onnxsim": lambda model: module.simplify(model)[0],
    }[tool]


def run(model, inputs, level=LEVEL.ORT_DISABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    return session.run(None, {value.name: inputs[value.name] for value in session.get_inputs()})


def reads(node):
    return {*node.input}.union(*(reads(inner) for each in node.attribute for inner in each.g.node))


def presented(model):
    copy, waiting = onnx.ModelProto.FromString(model.SerializeToString()), [(n, reads(n)) for n in model.graph.node]
    del copy.graph.node[:]
    while waiting:
        missing = {name for node, _ in waiting for name in node.output}
        ready = [at for at, (_, needed) in enumerate(waiting) if not needed & missing]
        copy.graph.node.append(waiting.pop(random.choice(ready))[0])
    return copy


def try_model(text, tool, optimise, presentations):
    model, inputs = onnx.parser.parse_model(text), {}
    for value in model.graph.input:
        tensor = value.type.tensor_type
        shape = [dim.dim_value or int(dim.dim_param[1:] or 2) for dim in tensor.shape.dim]
        inputs[value.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    expected = run(model, inputs)
    for _ in range(presentations):
        with contextlib.suppress(Exception):
            output = optimise(presented(model))
            onnx.checker.check_model(output, full_check=True)
            got = run(output, inputs, LEVEL.ORT_ENABLE_ALL if tool == "onnxruntime" else LEVEL.ORT_DISABLE_ALL)
            all(np.allclose(one, other, atol=1e-4) for one, other in zip(expected, got, strict=True))


def main():
    tool, presentations, texts = json.load(sys.stdin)
    logging.disable(logging.CRITICAL)
    optimise, progress = optimiser(tool), memoryview(mmap.mmap(-1, 16)).cast("q")
    optimise(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 13]> g (float x) => (float y) {y = Neg(x)}'))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    while progress[0] < len(texts):  # A native crash costs one model and a new fork.
        if not os.fork():
            for text in texts[progress[0] :]:
                progress[0] += 1
                with contextlib.suppress(Exception):
                    try_model(text, tool, optimise, presentations)
                    progress[1] += presentations
            os._exit(0)
        os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([progress[1], after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime]))


if __name__ == "__main__":
    main()
