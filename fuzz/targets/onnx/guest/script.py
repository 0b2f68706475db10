"""Writes a script that shows one failure with nothing but ONNX and the tool at fault."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

from . import graphs, running, tools, weights
from .oracle import TOLERANCE
from .running import Trial

_LISTED_ELEMENTS = 200
"""Larger inputs are drawn by the script."""
_TEMPLATE = '''\
"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot tell."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from itertools import chain

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
{imports}
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

MODELS = {{
{models}
}}
TRIALS = [
{inputs}
]
{helpers}

def optimise(model):
    {call}


def run(model, inputs):
    inputs = {{value.name: inputs[value.name] for value in model.graph.input if value.name in inputs}}
    try:
        import onnxruntime
    except ImportError:
        return onnx.reference.ReferenceEvaluator(model).run(None, inputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check(model, expected):
{check}
    for want, got in zip(chain(*expected), chain(*results), strict=True):
        tolerance = {tolerance}.get(np.asarray(want).dtype.name, 0)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, strict=True)


def fails(text):
    """In a process of its own, since the fault may be a native crash or a hang."""
    try:
        model = {load}
        onnx.checker.check_model(model, full_check=True)
        expected = [{expected} for inputs in TRIALS]
    except Exception as error:
        print("cannot run the original:", error)
        sys.exit(2)
    sys.stdout.flush()
    if hasattr(os, "fork") and (child := os.fork()):
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print("ok" if not status else "FAILS" if status > 0 else f"FAILS: {{signal.strsignal(-status)}}")
        return bool(status)
    getattr(signal, "alarm", int)(60)
    status = 0
    try:
        check(model, expected)
    except Exception:
        traceback.print_exc(-3, sys.stdout)
        status = 1
    sys.stdout.flush()
    return os._exit(status) if hasattr(os, "fork") else status


if __name__ == "__main__":
    failed = False
    for title, text in MODELS.items():
        print(f"== {{title}}")
        failed |= fails(text)
    sys.exit(int(failed))
'''
_CHECK_MODEL = """\
    def interface(model):
        defaults = [tensor.name for tensor in model.graph.initializer]
        ends = [value for value in (*model.graph.input[:{inputs}], *model.graph.output) if value.name not in defaults]
        return [(value.name, value.type.tensor_type.elem_type) for value in ends]

    before, optimised = interface(model), optimise(model)
    onnx.checker.check_model(optimised, full_check=True)
    assert interface(optimised) == before, f"the interface was {{before}} and is now {{interface(optimised)}}"
    results = [run(optimised, inputs) for inputs in TRIALS]
    for value, got in zip([*optimised.graph.output] * len(TRIALS), chain(*results), strict=True):
        dims = zip([dim.dim_value for dim in value.type.tensor_type.shape.dim], np.shape(got), strict=False)
        assert all(dim in (0, size) for dim, size in dims), f"{{value.name}} is not of its declared shape\""""
_CHECK_SESSION = "    results = [optimise(model).run(None, inputs) for inputs in TRIALS]"


def _quoted(text: str) -> str:
    return repr(text) if "'''" in text or "\\" in text else f"'''\n{text}\n'''"


def _source(*functions: Any) -> str:
    return "".join(f"\n\n{inspect.getsource(each)}" for each in functions)


def _call(step: str) -> tuple[str, list[str], str]:
    """The body of `optimise`, the modules that it needs, and the functions."""
    name, is_narrowed, rules = step.partition(":")
    if name not in tools.TOOLS:
        module, _, function = step.replace("::", ":").rpartition(":")
        if module.endswith(".py"):
            return f"return runpy.run_path({module!r})[{function!r}](model) or model", ["runpy"], ""
        return f"return {module}.{function}(model) or model", [module], ""
    tool = tools.TOOLS[name]
    call = f"{tool.run_with.__name__}(model, {rules.split('+')!r})" if is_narrowed else tool.call
    return f"return {call}", [tool.module], _source(tool.rules, tool.run_with) * (tool.run_with.__name__ in call)


def _inputs(trial: Trial, is_drawn: bool) -> str:
    listed = {
        name: f"np.array({value.ravel().tolist()}, {value.dtype.name!r}).reshape({value.shape})"
        for name, value in ({} if is_drawn else trial.inputs).items()
    }
    return (
        "{"
        + ", ".join(f"{name!r}: {listed.get(name, f'drawn{tuple(feed)}')}" for name, feed in trial.feeds.items())
        + "}"
    )


def script(listings: Mapping[str, str], step: str, trials: Sequence[Trial], kind: str) -> str:
    call, modules, helpers = _call(step)
    name, text = step.partition(":")[0], "".join(listings.values())
    is_drawn = any(math.prod(feed.shape) > _LISTED_ELEMENTS for trial in trials for feed in trial.feeds.values())
    inputs = [_inputs(trial, is_drawn) for trial in trials]
    imports = [f"import {module}" for module in ("numpy as np", "onnx", "onnx.reference", *modules)]
    if name not in tools.TOOLS:
        imports.insert(0, "sys.path.append(os.getcwd())  # Run it from the folder in which the campaign ran.")
    load = "onnx.parser.parse_model(text)"
    if weights.MADE_UP in text or weights.RAW in text:
        imports += ["import math", "from onnx import helper, numpy_helper"]
        helpers += f"\n\nMADE_UP, RAW = {weights.MADE_UP!r}, {weights.RAW!r}\n"
        helpers += "_GRAPH, _TENSOR = onnx.AttributeProto.GRAPH, onnx.AttributeProto.TENSOR\n"
        helpers += _source(graphs.copied, graphs.subgraphs, graphs.all_graphs, graphs.all_tensors, weights.is_made_up)
        helpers += _source(weights.made_up, weights.fill, weights.is_raw, weights.filled)
        load = f"filled({load})"
    drops_inputs = name in tools.TOOLS and tools.TOOLS[name].drops_unread_inputs
    written = _TEMPLATE.format(
        imports="\n".join(f"    {line}" for line in imports),
        models="\n".join(f"    {title!r}: {_quoted(each)}," for title, each in listings.items()),
        inputs="\n".join(f"    {line}," for line in inputs),
        helpers=helpers,
        call=call,
        check=_CHECK_SESSION if name == "onnxruntime" else _CHECK_MODEL.format(inputs=0 if drops_inputs else ""),
        tolerance=TOLERANCE,
        load=load,
        expected="onnx.reference.ReferenceEvaluator(model).run(None, inputs)"
        if kind == "wrong"
        else "run(model, inputs)",
    )
    return written.replace("\nMODELS = {", _source(running.drawn) + "\n\nMODELS = {", 1) if is_drawn else written
