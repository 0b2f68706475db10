"""Writes a script that shows one failure with nothing but ONNX and the tool at fault."""

from __future__ import annotations

import base64
import inspect
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto

from . import tools
from .graphs import copied, draws_random_numbers, fed_inputs
from .judging import inputs, running, values
from .judging.inputs import Trial
from .storage import corpus, forms, provenance, weights

_LISTED_ELEMENTS = 200
"""Larger inputs are drawn by the script."""
_TEMPLATE = '''\
"""Optimises a valid model and checks the result. Exits with 1 if the fault shows, 0 if not, and 2 if it cannot run."""

{standard_imports}

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
{imports}
except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)
{helpers}
{model}
INPUTS = [
{inputs}
]


def optimise(model):
    {call}


{run}


def check(model):
{check}


if __name__ == "__main__":
{main}
'''
_RUN = """\
def run(model, inputs):
    try:
        import onnxruntime
    except ImportError:
        return onnx.reference.ReferenceEvaluator(model).run(None, inputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {outputs}"""
_READ_INPUTS = "inputs = {value.name: inputs[value.name] for value in model.graph.input if value.name in inputs}"
_INTERFACE = """\
def interface(model):
    defaults = [tensor.name for tensor in model.graph.initializer]
    fed = [value for value in model.graph.input if value.name not in defaults]
    return [(value.name, value.type.tensor_type.elem_type) for value in (*fed, *model.graph.output)]"""
_OUTPUTS = """\
def interface(model):
    return [(value.name, value.type.tensor_type.elem_type) for value in model.graph.output]"""
_DECLARED_SHAPES = """\
for value, got in zip(optimised.graph.output, results, strict=True):
    pairs = zip(value.type.tensor_type.shape.dim, np.shape(got), strict=False)
    assert all(dim.dim_value in (0, -1, size) for dim, size in pairs), f"{value.name} is not as declared\""""
_CLOSE = """\
for want, got in zip(expected, results, strict=True):
    np.testing.assert_allclose(got, want, rtol={relative}, atol={absolute}, strict=True)"""
_EQUAL = "np.testing.assert_equal(results, expected)"
_SAME = """\
def assert_same(got, want):
    if isinstance(want, dict):
        assert_same([got[key] for key in want], list(want.values()))
    elif isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif "float" in np.asarray(want).dtype.name:
        np.testing.assert_allclose(np.float64(got), np.float64(want), rtol={relative}, atol={absolute}, strict=True)
    else:
        np.testing.assert_equal(got, want)"""
_IN_PLACE = "output if isinstance(output, onnx.ModelProto) else model"
_IN_CHILD = """\
child = multiprocessing.Process(target=check, args=[MODEL], daemon=True)  # The tool may hang or abort.
child.start()
child.join(60)
sys.exit(0 if child.exitcode == 0 else f"FAILS with exit code {child.exitcode}")"""
_FROM_FILE = """\
try:
    SOURCE = {load}  # SHA-256 {sha256}
except OSError as error:
    print("cannot run; start it in the folder in which the campaign ran:", error)
    sys.exit(2)
WEIGHTS = {{digest_of(each): each for each in holders(SOURCE)}}
for each in holders(MODEL):
    if location_of(each) in WEIGHTS:
        restore(each, WEIGHTS[location_of(each)])"""
_MADE_UP = f"""\
for each in holders(MODEL):
    if location_of(each) == "{weights.MADE_UP}":
        restore(each, made_up(each))"""


class Fault(NamedTuple):
    """What a script must show."""

    model: ModelProto
    step: str
    kind: str
    signature: str
    trials: Sequence[Trial]
    comparison: values.Comparison


def _indented(text: str, levels: int = 1) -> str:
    return textwrap.indent(text, "    " * levels)


def _source(function: Any) -> str:
    """Without annotations, whose names the script does not import."""
    body = re.sub(r"(?m)^( +\w+): .*? = ", r"\1 = ", inspect.getsource(function).split(":\n", 1)[1])
    parameters = [str(each.replace(annotation=each.empty)) for each in inspect.signature(function).parameters.values()]
    return f"def {function.__name__}({', '.join(parameters)}):\n{body.rstrip()}"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.size:
        return f"np.array({value.tolist()!r}, {value.dtype.name!r})"
    return f"np.zeros({value.shape}, {value.dtype.name!r})"


class _Script:
    """Gathers the imports and the functions that the parts of one script need."""

    def __init__(self, fault: Fault) -> None:
        self._fault, self._name = fault, fault.step.partition(":")[0]
        self._tool = tools.TOOLS.get(self._name)
        self._standard_imports, self._imports = {"os", "sys"}, ["import numpy as np", "import onnx.reference"]
        self._helpers: list[str] = []
        ends = (*fed_inputs(fault.model), *fault.model.graph.output)
        types = (f"tensor({TensorProto.DataType.Name(each.type.tensor_type.elem_type).lower()})" for each in ends)
        self._has_foreign_types = any(map(running.is_foreign, types))

    def text(self) -> str:
        parts = {"call": self._call(), "model": self._model(), "inputs": self._inputs(), "run": self._run()}
        parts |= {"check": _indented(self._check()), "main": _indented(self._main())}
        helpers = "".join(f"\n\n{each}\n" for each in dict.fromkeys(self._helpers))
        return _TEMPLATE.format(
            standard_imports="\n".join(f"import {name}" for name in sorted(self._standard_imports)),
            imports=_indented("\n".join(dict.fromkeys(self._imports))),
            helpers=helpers + "\n" if helpers else "",
            **parts,
        )

    def _quote(self, *functions: Any, standard: Sequence[str] = ()) -> None:
        self._helpers += map(_source, functions)
        self._standard_imports.update(standard)

    def _call(self) -> str:
        step = self._fault.step
        if self._tool is None:
            self._imports.insert(0, "sys.path.append(os.getcwd())  # Run it from the folder in which the campaign ran.")
            module, _, function = step.replace("::", ":").rpartition(":")
            if module.endswith(".py"):
                self._standard_imports.add("runpy")
                return f"output = runpy.run_path({module!r})[{function!r}](model)\n    return {_IN_PLACE}"
            self._imports.append(f"import {module}")
            return f"output = {module}.{function}(model)\n    return {_IN_PLACE}"
        self._imports.append(f"import {self._tool.module}")
        rules = step.partition(":")[2].split("+") if ":" in step else None
        # A plain session would also rewrite quantisers, which rounds anew.
        if rules is None and not (self._name == "onnxruntime" and inputs.is_quantised(self._fault.model)):
            return f"return {self._tool.call}"
        self._quote(self._tool.rules, self._tool.run_with)
        return f"return {self._tool.run_with.__name__}(model, {rules!r})"

    def _model(self) -> str:
        provenance.forget(model := copied(self._fault.model))
        text = forms.exact_text(model)
        if text and '"""' not in text and "\\" not in text:
            lines = [f'MODEL = onnx.parser.parse_model("""\n{_tidied(text)}\n""")']
        else:
            self._standard_imports.add("base64")
            encoded = "\n".join(textwrap.wrap(base64.b64encode(model.SerializeToString()).decode(), 116))
            lines = ["# ONNX's text syntax cannot hold this model exactly. It is much like:"]
            lines += [f"#   {line}" for line in _tidied(forms.as_text(model)).replace("\0", "").splitlines()]
            lines.append(f'MODEL = onnx.load_from_string(base64.b64decode("""\n{encoded}\n"""))')
        if weights.needs_file(model) and (file := provenance.file_of(self._fault.model, provenance.WEIGHTS)):
            self._quote(weights.holders, weights.location_of, weights.restore, weights.digest_of, standard=["hashlib"])
            is_text = file.path.lower().endswith(".onnxtxt")
            load = f"onnx.parser.parse_model(open({file.path_from_here!r}, encoding='utf-8-sig').read())"
            lines.append(
                _FROM_FILE.format(
                    load=load if is_text else f"onnx.load({file.path_from_here!r}, 'protobuf')", sha256=file.sha256
                )
            )
        if weights.has_made_up(model):
            self._quote(weights.holders, weights.location_of, weights.restore, weights.made_up, standard=["math"])
            lines.append(_MADE_UP)
        return "\n".join(lines)

    def _inputs(self) -> str:
        given, file = corpus.given_inputs(self._fault.model), provenance.file_of(self._fault.model, provenance.INPUTS)
        lines = []
        for trial in self._fault.trials:
            entries = []
            for name, value in trial.inputs.items():
                if file and name in given and name not in trial.feeds:
                    entries.append(f"{name!r}: {_given(file, name, value, given[name])}")
                elif name in trial.feeds and value.size > _LISTED_ELEMENTS:
                    self._quote(inputs.drawn)
                    entries.append(f"{name!r}: drawn{tuple(trial.feeds[name])}")
                else:
                    entries.append(f"{name!r}: {_literal(value)}")
            lines.append(f"    {{{', '.join(entries)}}},")
        return "\n".join(lines)

    def _outputs_of(self, session: str) -> str:
        if not self._has_foreign_types:
            return f"{session}.run(None, inputs)"
        self._imports.append("import onnxruntime")
        self._quote(
            running.is_foreign, running.to_ort_value, running.from_ort_value, running.outputs_of, standard=["ctypes"]
        )
        return f"outputs_of({session}, inputs)"

    def _run(self) -> str:
        run = _RUN.format(outputs=self._outputs_of("session"))
        if self._tool and self._tool.drops_unread_inputs:
            return run.replace("\n", f"\n    {_READ_INPUTS}\n", 1)
        return run

    def _check(self) -> str:
        if self._name == "onnxruntime":
            lines = ["session = optimise(model)", "for inputs in INPUTS:"]
            each_trial = [f"expected, results = run(model, inputs), {self._outputs_of('session')}"]
            if draws_random_numbers(self._fault.model):
                lines, each_trial = lines[1:], [lines[0], *each_trial]
        else:
            self._helpers.append(_OUTPUTS if self._tool and self._tool.drops_unread_inputs else _INTERFACE)
            lines = ["optimised = optimise(onnx.load_from_string(model.SerializeToString()))"]
            if not provenance.has(self._fault.model, provenance.UNCHECKED):
                check = "onnx.checker.check_model({}, full_check=True)"
                lines = [check.format("model"), *lines, check.format("optimised")]
            lines += ["assert interface(optimised) == interface(model), interface(optimised)", "for inputs in INPUTS:"]
            each_trial = ["expected, results = run(model, inputs), run(optimised, inputs)"]
            if self._fault.kind == "invalid" and self._fault.signature in (values.SHAPE, "other type among outputs"):
                each_trial.append(_DECLARED_SHAPES)
        return "\n".join([*lines, _indented("\n".join([*each_trial, self._comparison()]))])

    def _comparison(self) -> str:
        """As strict as the oracle, for the output that it allows most."""
        outputs = [each for trial in self._fault.trials for each in trial.outputs]
        tensors = [each for output in outputs for each in values.elements_of(output)]
        floats = [each for each in tensors if values.is_float(each)]
        if not floats:
            return _EQUAL
        comparison = self._fault.comparison
        relative = max(map(comparison.tolerance, floats))
        absolute = min(comparison.tolerance(each) * comparison.scale(each) / 10 for each in floats)
        limits = {"relative": relative, "absolute": f"{absolute:.2g}"}
        if all(isinstance(each, np.ndarray) and each.dtype.kind in "fiub" for each in outputs):
            return _CLOSE.format(**limits)
        self._helpers.append(_SAME.format(**limits))
        return "assert_same(results, expected)"

    def _main(self) -> str:
        if self._fault.kind not in ("crash", "hang"):
            return "check(MODEL)"
        self._standard_imports.add("multiprocessing")
        return _IN_CHILD


def _tidied(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines())


def _given(file: provenance.FileReference, name: str, value: Any, given: Any) -> str:
    """The user's inputs stay in their file."""
    loaded = f"np.load({file.path_from_here!r})[{name!r}]"
    if isinstance(value, list):
        return f"list({loaded}.astype({value[0].dtype.name!r}))" if value else "[]"
    converted = f"{loaded}.astype({value.dtype.name!r})"
    return converted if value.shape == given.shape else f"np.concatenate([{converted}] * 2)"


def script(fault: Fault) -> str:
    return _Script(fault).text()
