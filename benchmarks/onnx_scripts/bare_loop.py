"""The baseline of onnx_campaigns.py: present, optimise, check and run, with nothing of anyorder.

It runs in the interpreter that has the tools. It reads the tool's name, a count of presentations and models as JSON
from standard input, and prints the variants that it finished and its CPU seconds. With the arguments TOOL COUNT FILE
it reorders, optimises and runs one text model, with no check, and prints the CPU seconds for one variant.
"""

import base64
import contextlib
import graphlib
import json
import logging
import mmap
import os
import random
import resource
import sys
import time
import zlib

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np
import onnx
import onnxruntime

LEVEL = onnxruntime.GraphOptimizationLevel
WARM_UP = '<ir_version: 8, opset_import: ["" : 13]> g (float x) => (float y) {y = Neg(x)}'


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
    copy, nodes = onnx.ModelProto(), list(model.graph.node)
    copy.CopyFrom(model)
    del copy.graph.node[:]
    makers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    needs = {at: {makers[name] for name in reads(node) if makers.get(name, at) < at} for at, node in enumerate(nodes)}
    sorter, ready = graphlib.TopologicalSorter(needs), []
    sorter.prepare()
    while sorter.is_active():
        ready += sorter.get_ready()
        sorter.done(at := ready.pop(random.randrange(len(ready))))
        copy.graph.node.append(nodes[at])
    return copy


def try_model(text, tool, optimise, presentations):
    model, inputs = onnx.load_from_string(zlib.decompress(base64.b64decode(text.rpartition(" ")[2]))), {}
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


def time_whole_model(tool, count, path):
    model, optimise, seconds = onnx.load(path), optimiser(tool), 0.0
    optimise(onnx.parser.parse_model(WARM_UP))
    inputs = {value.name: np.ones((2, 7), "int64") for value in model.graph.input}
    level = LEVEL.ORT_ENABLE_ALL if tool == "onnxruntime" else LEVEL.ORT_DISABLE_ALL
    for _ in range(int(count)):
        began = time.process_time()
        run(optimise(presented(model)), inputs, level)
        seconds += time.process_time() - began
    print(seconds / int(count))


def time_small_models(tool, presentations, texts):
    optimise, progress = optimiser(tool), memoryview(mmap.mmap(-1, 16)).cast("q")
    optimise(onnx.parser.parse_model(WARM_UP))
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
    logging.disable(logging.CRITICAL)
    time_whole_model(*sys.argv[1:]) if sys.argv[1:] else time_small_models(*json.load(sys.stdin))
