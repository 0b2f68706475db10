"""A short script that shows a finding with DaCe alone."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from anyorder.fuzz.targets.dace.guest import Data

SDFG_FILE = "input.sdfg"
FRESH_RUNS = 24

_WHOLE_STEPS = {
    "simplify": ("", "sdfg.simplify(validate=False)"),
    "greedy_fuse": (
        "from dace.transformation.auto.auto_optimize import greedy_fuse",
        "greedy_fuse(sdfg, validate_all=False, device=dace.DeviceType.CPU)",
    ),
    "auto_optimize": (
        "from dace.transformation.auto.auto_optimize import auto_optimize",
        "auto_optimize(sdfg, dace.DeviceType.CPU, validate=False)",
    ),
    "codegen": ("", 'return "".join(code.clean_code for code in sdfg.generate_code())'),
}

_RUN = '''def run(sdfg):
    """Compiles the SDFG and returns its arrays after one call."""
    arguments = dict(SYMBOLS)
    for name, values in INPUTS.items():
        desc = sdfg.arrays[name]
        size = [int(dace.symbolic.evaluate(each, SYMBOLS)) for each in (desc.total_size, *desc.strides)]
        arguments[name] = memory = np.zeros(size[0], desc.dtype.type)
        np.ndarray(np.shape(values), memory.dtype, memory, 0, np.multiply(size[1:], memory.itemsize))[...] = values
        if isinstance(desc, dace.data.Scalar):
            arguments[name] = memory[0]
    with tempfile.TemporaryDirectory() as sdfg.build_folder:
        sdfg(**{name: arguments[name] for name in sdfg.arglist()})
    return {name: arguments[name] for name in INPUTS}
'''

_COMPARE = """expected = run(build())
sdfg = build()
transform(sdfg)
sdfg.name += "_transformed"
for name, actual in run(sdfg).items():
    np.testing.assert_allclose(actual, expected[name], rtol={tolerance}, err_msg=name)"""

_UNORDERED = '''def unordered(sdfg, one, other):
    """Whether a state has two nodes with these labels and no path between them."""
    for a, state in sdfg.all_nodes_recursive():
        for b in state.nodes() if isinstance(a, dace.nodes.Node) and a.label == one else []:
            if b.label == other and not nx.has_path(state.nx, a, b) and not nx.has_path(state.nx, b, a):
                return True
    return False
'''

_UNTIL_IT_FAILS = f"""if "--once" in sys.argv:
    main()
else:  # The order of a set changes from process to process, and only some orders fail.
    for seed in range({FRESH_RUNS}):
        command = [sys.executable, __file__, "--once"]
        if subprocess.run(command, env={{**os.environ, "PYTHONHASHSEED": str(seed)}}).returncode:
            sys.exit(f"failed with PYTHONHASHSEED={{seed}}")"""

_UNTIL_IT_DIFFERS = f"""if "--once" in sys.argv:
    main()
else:  # The order of a set changes from process to process.
    outputs = []
    for seed in range({FRESH_RUNS}):
        environment = {{**os.environ, "PYTHONHASHSEED": str(seed)}}
        outputs.append(subprocess.check_output([sys.executable, __file__, "--once"], env=environment, text=True))
        if outputs[-1] != outputs[0]:
            print(*difflib.unified_diff(outputs[0].splitlines(), outputs[-1].splitlines(), lineterm=""), sep="\\n")
            sys.exit(f"PYTHONHASHSEED=0 and PYTHONHASHSEED={{seed}} give different outputs")"""


_LOAD = f"""def build():
    return dace.SDFG.from_file(os.path.join(os.path.dirname(os.path.abspath(__file__)), "{SDFG_FILE}"))
"""
_TRANSFORM = "sdfg = build()\ntransform(sdfg)\n"
_STANDARD_MODULES = ("difflib", "json", "os", "re", "signal", "subprocess", "sys", "tempfile")
_WIDTH = 116


@dataclass(frozen=True)
class Check:
    """The part of a script that exits with an error if the bug is there."""

    body: str
    helpers: str = ""


def raises() -> Check:
    return Check(_TRANSFORM + "sdfg.validate()")


def hangs(seconds: int) -> Check:
    return Check(f"signal.alarm({seconds})\n{_TRANSFORM}".rstrip())


def differs(inputs: Data, tolerance: float) -> Check:
    arrays = "".join(f"    {_quoted(name)}: {_literal(array['values'])},\n" for name, array in inputs["arrays"].items())
    symbols = ", ".join(f"{_quoted(name)}: {value}" for name, value in inputs["symbols"].items())
    return Check(
        _COMPARE.format(tolerance=tolerance or 1e-9), f"SYMBOLS = {{{symbols}}}\nINPUTS = {{\n{arrays}}}\n\n\n{_RUN}"
    )


def races(one: str, other: str) -> Check:
    check = f'assert not unordered(sdfg, {_quoted(one)}, {_quoted(other)}), "no path orders the two accesses"'
    return Check(_TRANSFORM + check, _UNORDERED)


def applies() -> Check:
    """For a race between iterations, which no path shows and which one thread does not expose."""
    lines = ["sdfg = build()", "before = sdfg.hash_sdfg()", "transform(sdfg)"]
    return Check("\n".join([*lines, 'assert sdfg.hash_sdfg() == before, "it applied, and left the race above"']))


def prints(generates_code: bool) -> Check:
    if generates_code:
        return Check("print(transform(build()))")
    return Check(_TRANSFORM + """print(re.sub(r'"(guid|hash)": "[^"]*"', "", json.dumps(sdfg.to_json(), indent=1)))""")


def _quoted(text: str) -> str:
    return repr(text) if '"' in text or not text.isprintable() or "\\" in text else f'"{text}"'


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def _step(call: Data) -> tuple[list[str], str]:
    """Its imports and its statement."""
    if call["kind"] in _WHOLE_STEPS:
        imported, statement = _WHOLE_STEPS[call["kind"]]
        return [imported], statement
    name = call["name"]
    own = f"from {call['module']} import {name}"
    if call["kind"] == "pattern":
        options = "" if call["options"] == "{}" else f", options={call['options']}"
        chosen = f"list(match_patterns(sdfg, [{name}]{options}))[{call['position']}:{call['position'] + 1}]"
        matcher = "from dace.transformation.passes.pattern_matching import match_patterns"
        return [own, matcher], f"for match in {chosen}:\n    match.apply_pattern(append=False)"
    if call["kind"] == "subgraph":
        lines = [
            f"state = next(each for each, _ in sdfg.all_nodes_recursive() if each.label == {_quoted(call['state'])})",
            f"subgraph = subgraph_from_maps(state.parent, state, [state.node(n) for n in {call['nodes']}])",
            f"transformation = {name}()",
            "transformation.setup_match(subgraph)",
            "if transformation.can_be_applied(state.parent, subgraph):\n    transformation.apply(state.parent)",
        ]
        return [own, "from dace.transformation.subgraph.helpers import subgraph_from_maps"], "\n".join(lines)
    imports = [own, "from dace.transformation.pass_pipeline import Pipeline"]
    if call["kind"] == "each":
        return (
            imports,
            f"for each in list(sdfg.all_sdfgs_recursive()):\n    Pipeline([{name}()]).apply_pass(each, {{}})",
        )
    return imports, f"Pipeline([{name}()]).apply_pass(sdfg, {{}})"


def _block(head: str, body: str) -> str:
    return f"{head}\n{textwrap.indent(body, '    ')}\n"


def write(heading: Sequence[str], built: Data, check: Check, *, rerun: str, unmasks: bool) -> str:
    """`rerun` is "fails" or "differs" if it takes several processes to show. `unmasks` lets the matcher raise."""
    steps = [_step(call) for call in built["calls"]]
    statements = ['dace.Config.set("optimizer", "match_exception", value=True)'] * unmasks
    parts = [
        built.get("builder", _LOAD),
        _block("def transform(sdfg):", "\n".join(statements + [statement for _, statement in steps])),
        *filter(None, [check.helpers]),
        _block("def main():", check.body),
        _block(
            'if __name__ == "__main__":', {"fails": _UNTIL_IT_FAILS, "differs": _UNTIL_IT_DIFFERS}.get(rerun, "main()")
        ),
    ]
    code = "\n\n".join(parts)
    standard = [f"import {module}" for module in _STANDARD_MODULES if _uses(code, module)]
    aliased = [
        f"import {module} as {name}" for module, name in (("networkx", "nx"), ("numpy", "np")) if _uses(code, name)
    ]
    installed = ["import dace", *aliased, *sorted({line for imports, _ in steps for line in imports if line})]
    wrapped = (textwrap.wrap("".join(c if c.isprintable() else " " for c in text), _WIDTH) for text in heading)
    comment = "\n#\n".join("\n".join(f"# {line}" for line in lines) for lines in wrapped)
    return "\n\n".join(filter(None, [comment, "\n".join(standard), "\n".join(installed)])) + "\n\n\n" + code


def _uses(code: str, module: str) -> bool:
    return re.search(rf"(?<![\w.\"]){module}\.\w", code) is not None
