"""A short script that shows a finding with DaCe alone. It exits with 1 if the bug is there, and 2 if it cannot run."""

from __future__ import annotations

import difflib
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from anyorder.fuzz.targets.dace.host.session import Data

SDFG_FILE, SWAPPED_FILE, CARRIED = "input.sdfg", "swapped.sdfg", "carried."
FRESH_RUNS = 24
"""An order that one process in five has is missed once in 200 times."""
Rerun = Literal["", "until it fails", "until it differs", "in a child"]

_WIDTH = 116
_MAX_HUNKS = 6
"""Past this many differences, two files are easier to read than one function with branches."""
_STANDARD_MODULES = (
    "contextlib copy difflib faulthandler itertools json os pathlib re shutil subprocess sys tempfile traceback"
)
_EXITS = "Exit status: 1 if the bug is there, 0 if it is not, 2 if this script could not tell."

_DRIVERS = {
    "simplify": ("sdfg.simplify({})", {"validate": "False"}),
    "greedy_fuse": ("greedy_fuse(sdfg, {})", {"validate_all": "False", "device": "dace.DeviceType.CPU"}),
    "auto_optimize": ("auto_optimize(sdfg, {})", {"device": "dace.DeviceType.CPU", "validate": "False"}),
}

# In the script's own code, this mark stands where `swapped` is passed on, if there are two orders to tell apart.
_SWAPPED = "<swapped>"

_INCONCLUSIVE = '''@contextlib.contextmanager
def not_the_bug(unless=""):
    """An exception in here, unless its class has this name, says nothing of the bug."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ == unless:
            raise
        traceback.print_exc()
        print("This script could not run as far as the bug.", file=sys.stderr)
        sys.exit(2)
'''

_FIND_MODULES = f"""# The pass is taken from the current folder, or else from the copy beside this script.
COPIES = tempfile.TemporaryDirectory()
for file in pathlib.Path(__file__).parent.glob("{CARRIED}*.py"):
    module = pathlib.Path(COPIES.name, *file.stem.split(".")[1:]).with_suffix(".py")
    module.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, module)
sys.path += [*map(os.path.abspath, {{folders}}), COPIES.name]"""

_RUN = '''def run(sdfg):
    """Compiles the SDFG and returns its arrays after one call."""
    arguments = dict(SYMBOLS)
    for name in INPUTS.keys() & sdfg.arrays.keys():
        desc, values = sdfg.arrays[name], np.array(INPUTS[name], sdfg.arrays[name].dtype.type)
        known = {**sdfg.constants, **SYMBOLS}
        size = [int(dace.symbolic.evaluate(each, known)) for each in (desc.total_size, *desc.strides)]
        arguments[name] = memory = np.zeros(size[0], values.dtype)
        np.ndarray(values.shape, memory.dtype, memory, 0, np.multiply(size[1:], memory.itemsize))[...] = values
        if isinstance(desc, dace.data.Scalar):
            arguments[name] = memory[0]
    with tempfile.TemporaryDirectory() as sdfg.build_folder:
        sdfg.name = f"{sdfg.name}_{next(RUNS)}"  # A process loads a library of one name only once.
        compiled = sdfg.compile()
        wanted = compiled.sdfg.arglist()
        compiled(**{name: value for name, value in arguments.items() if name in wanted})
    return {name: value for name, value in arguments.items() if name in INPUTS}
'''

_COMPARE = f"""with not_the_bug():
    expected = run(build({_SWAPPED}))
    sdfg = transform(build({_SWAPPED}), {_SWAPPED})
for name, actual in run(sdfg).items():
    largest = np.nan_to_num(np.abs(expected[name]), posinf=0).max() if actual.dtype.kind in "fc" else 0
    np.testing.assert_allclose(actual, expected[name], rtol=0, atol={{tolerance}} * largest, err_msg=name)"""

_OUTLINE = '''def outline(sdfg):
    """Its nodes, edges and containers, in an order that does not depend on how they are listed."""
    lines = [f"{name}: {desc}" for _, name, desc in sdfg.arrays_recursive()]
    for node, _ in sdfg.all_nodes_recursive():
        lines.append(f"{type(node).__name__} {node.code.as_string if hasattr(node, 'code') else node}")
    for edge, _ in sdfg.all_edges_recursive():
        lines.append(f"{edge.src} -> {edge.dst}: {getattr(edge.data, 'label', edge.data)}")
    return sorted(lines)
'''

_IN_CHILDREN = """if "--once" in sys.argv:
    main()
else:  # {reason}
{before}    for seed in range({runs}):
        command, environment = [sys.executable, __file__, "--once"], {{**os.environ, "PYTHONHASHSEED": str(seed)}}
{body}"""
_ANY_FAILS = """        status = subprocess.run(command, env=environment).returncode
        if status:
            sys.exit(2 if status == 2 else f"failed with PYTHONHASHSEED={seed}")"""
_ANY_DIFFERS = """        with not_the_bug():
            outputs.append(subprocess.check_output(command, env=environment, text=True).splitlines())
        if outputs[-1] != outputs[0]:
            print(*difflib.unified_diff(outputs[0], outputs[-1], lineterm=""), sep="\\n")
            sys.exit(f"PYTHONHASHSEED=0 and PYTHONHASHSEED={seed} give different outputs")"""
_SETS = "The order of a set changes from process to process."
_ENTRIES: dict[Rerun, str] = {
    "": "main()",
    "until it fails": _IN_CHILDREN.format(reason=_SETS, before="", runs=FRESH_RUNS, body=_ANY_FAILS),
    "until it differs": _IN_CHILDREN.format(
        reason=_SETS, before="    outputs = []\n", runs=FRESH_RUNS, body=_ANY_DIFFERS
    ),
    "in a child": _IN_CHILDREN.format(
        reason="The compiled code kills its process.", before="", runs=1, body=_ANY_FAILS
    ),
}

_BUILT = f"with not_the_bug():\n    sdfg = build({_SWAPPED})\n    sdfg.validate()\n"
_TRANSFORMED = f"{_BUILT}    sdfg = transform(sdfg, {_SWAPPED})\n"


@dataclass(frozen=True)
class Assertion:
    """The part of a script that raises if the bug is there."""

    body: str
    helpers: str = ""
    constants: Mapping[str, str] | None = None
    """By name, as source. All that comes from the user's program goes here."""
    compares_orders: bool = False
    """Whether it builds both orders itself. Otherwise it is run for each."""


@dataclass(frozen=True)
class OtherOrder:
    """The same SDFG, built in an order that does not fail."""

    built: Data
    passing: str
    failing: str
    """How each is described."""


def raises(error: str, generates_code: bool) -> Assertion:
    step = f"with not_the_bug(unless=ERROR):\n    sdfg = transform(sdfg, {_SWAPPED})"
    validation = "" if generates_code else "\nsdfg.validate()"
    return Assertion(_BUILT + step + validation, constants={"ERROR": _quoted(error)})


def hangs(seconds: int) -> Assertion:
    """An exception from a signal handler would not do: DaCe has bare `except:` clauses, and native code ignores it."""
    watchdog = f"faulthandler.dump_traceback_later({seconds}, exit=True)  # Shows where it hangs, and exits with 1."
    return Assertion(f"{watchdog}\n{_TRANSFORMED}faulthandler.cancel_dump_traceback_later()")


def differs(inputs: Data, tolerance: float) -> Assertion:
    arrays = "".join(f"    {_quoted(name)}: {_literal(array['values'])},\n" for name, array in inputs["arrays"].items())
    constants = {"SYMBOLS": _table(inputs["symbols"]), "INPUTS": f"{{\n{arrays}}}", "RUNS": "itertools.count()"}
    return Assertion(_COMPARE.format(tolerance=tolerance or 1e-9), _RUN, constants)


def races(container: str, symbols: Data, finder: str) -> Assertion:
    """`finder` is the source of `races(sdfg, symbols)`."""
    before = '    assert CONTAINER not in races(sdfg, SYMBOLS), "the input has a race already"\n'
    after = f"    found = races(transform(sdfg, {_SWAPPED}), SYMBOLS)\nassert CONTAINER not in found, found[CONTAINER]"
    return Assertion(_BUILT + before + after, finder, {"CONTAINER": _quoted(container), "SYMBOLS": _table(symbols)})


def cannot_tell(advice: str, generates_code: bool = False) -> Assertion:
    """For a finding that DaCe alone does not show."""
    said = f"print({_quoted(advice)}, file=sys.stderr)"
    saving = "" if generates_code else '    sdfg.save("output.sdfg")\n'
    return Assertion(f"{_TRANSFORMED}{saving}{said}\nsys.exit(2)")


def prints(generates_code: bool) -> Assertion:
    listed = """re.sub(r'"(guid|hash)": "[^"]*"', "", json.dumps(sdfg.to_json(), indent=1))"""
    return Assertion(f"{_TRANSFORMED}    print({'sdfg' if generates_code else listed})")


def same_in_both_orders() -> Assertion:
    both = "one, other = (outline(transform(build(swapped), swapped)) for swapped in (False, True))"
    claim = 'assert one == other, "\\n".join(difflib.unified_diff(one, other, lineterm=""))'
    return Assertion(f"with not_the_bug():\n    {both}\n{claim}", _OUTLINE, compares_orders=True)


def _quoted(text: str) -> str:
    return repr(text) if '"' in text or not text.isprintable() or "\\" in text else f'"{text}"'


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value) if isinstance(value, str) or math.isfinite(value) else f'float("{value}")'


def _table(values: Data) -> str:
    return "{" + ", ".join(f"{_quoted(name)}: {_literal(value)}" for name, value in values.items()) + "}"


def _keywords(options: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())


def _step(call: Data) -> tuple[list[str], list[str]]:
    """Its imports and its statements."""
    kind, options = call["kind"], call["options"]
    if kind == "codegen":
        return [], ['return "".join(code.clean_code for code in sdfg.generate_code())']
    if kind in _DRIVERS:
        template, usual = _DRIVERS[kind]
        imports = [] if kind == "simplify" else [f"from dace.transformation.auto.auto_optimize import {kind}"]
        return imports, [template.format(_keywords({**usual, **options}))]
    own = f"from {call['module']} import {call['name'].partition('.')[0]}"
    if kind == "function":
        called = f"returned = {call['name']}({', '.join(filter(None, ['sdfg', _keywords(options)]))})"
        return [own], [called, "sdfg = returned if isinstance(returned, dace.SDFG) else sdfg"]
    imported, statements = _application(call, options)
    return [own, f"from dace.transformation.{imported}"], statements


def _application(call: Data, options: dict[str, str]) -> tuple[str, list[str]]:
    """Of a class."""
    kind, name, arguments = call["kind"], call["name"], call.get("arguments", ())
    made = [f"step = {name}({_keywords({key: options[key] for key in arguments})})"]
    made += [f"step.{key} = {value}" for key, value in options.items() if key not in arguments]
    if kind == "pattern":
        table = ", ".join(f"{key!r}: {value}" for key, value in options.items())
        matches = f"match_patterns(sdfg, [{name}]{f', options=[{{{table}}}]' if options else ''})"
        if arguments:
            matches = "map(copy.copy, match_patterns(sdfg, [step]))"  # The matcher reuses an instance.
        loop = f"for match in list({matches})[{call['position']}:{call['position'] + 1}]:"
        statement = f"{loop}\n    match.apply_pattern(append=False)"
        return "passes.pattern_matching import match_patterns", [*(made if arguments else []), statement]
    if kind == "subgraph":
        return "subgraph.helpers import subgraph_from_maps", [
            f"state = next(each for each, _ in sdfg.all_nodes_recursive() if each.label == {_quoted(call['state'])})",
            f"subgraph = subgraph_from_maps(state.parent, state, [state.node(n) for n in {call['nodes']}])",
            *made,
            "step.setup_match(subgraph)",
            "if step.can_be_applied(state.parent, subgraph):\n    step.apply(state.parent)",
        ]
    lines = [*made, f"Pipeline([step]).apply_pass({'each' if kind == 'each' else 'sdfg'}, {{}})"]
    if kind == "each":
        lines = [_block("for each in list(sdfg.all_sdfgs_recursive()):", "\n".join(lines)).rstrip()]
    return "pass_pipeline import Pipeline", lines


def _block(head: str, body: str) -> str:
    return f"{head}\n{textwrap.indent(body, '    ')}\n"


def _merged(failing: Sequence[str], passing: Sequence[str], indent: str = "") -> list[str]:
    """Statements that are the one list or the other, as `swapped` says."""
    merged: list[str] = []
    for change, a, b, c, d in difflib.SequenceMatcher(None, failing, passing, autojunk=False).get_opcodes():
        if change == "equal":
            merged += failing[a:b]
            continue
        for test, lines in (("if not swapped:", failing[a:b]), ("if swapped:", passing[c:d])):
            if any(lines):
                merged += [indent + test, *(textwrap.indent(line, "    ") for line in lines if line)]
    return merged


def _builder(built: Data, other: OtherOrder | None) -> str:
    load = "dace.SDFG.from_file(os.path.join(os.path.dirname(os.path.abspath(__file__)), {}))"
    if other is None:
        return str(built.get("builder") or _block("def build():", "return " + load.format(_quoted(SDFG_FILE))))
    failing, passing = (each.get("builder", "").splitlines() for each in (built, other.built))
    lines = _merged(failing, passing, "    ")
    hunks = sum(line.endswith("swapped:") for line in lines)
    if not failing or not passing or not 0 < hunks <= _MAX_HUNKS or any(line.startswith("    def") for line in lines):
        chosen = f"{_quoted(SWAPPED_FILE)} if swapped else {_quoted(SDFG_FILE)}"
        return _block("def build(swapped):", f"name = {chosen}\nreturn {load.format('name')}")
    calls = r"^(def build\w*\(| +\w+ = \w+\.add_nested_sdfg\(\w+\()"
    return re.sub(calls, r"\1swapped", "\n".join(lines) + "\n", flags=re.MULTILINE)


def _statements(built: Data) -> list[str]:
    return [statement for call in built["calls"] for statement in _step(call)[1]]


def write(
    heading: Sequence[str],
    built: Data,
    assertion: Assertion,
    *,
    rerun: Rerun = "",
    unmasks: bool = False,
    other: OtherOrder | None = None,
    folders: Sequence[str] = (),
) -> str:
    """`unmasks` lets the matcher raise. `folders` are where the user's own pass may be, from the current one."""

    def passed_on(code: str) -> str:
        return code.replace(_SWAPPED, "swapped") if other else code.replace(f", {_SWAPPED}", "").replace(_SWAPPED, "")

    statements = ['dace.Config.set("optimizer", "match_exception", value=True)'] if unmasks else []
    statements += _merged(_statements(built), _statements(other.built)) if other else _statements(built)
    if built["calls"][-1]["kind"] != "codegen":
        statements.append("return sdfg")
    main = [_block("def main():", passed_on(assertion.body))]
    if other and not assertion.compares_orders:
        said = [f"print({_quoted(text)}, file=sys.stderr)" for text in (f"{other.passing}:", f"{other.failing}:")]
        done = 'print("    passes", file=sys.stderr)'
        turns = "\n".join([said[0], "check(swapped=True)", done, said[1], "check(swapped=False)", done])
        main = [_block("def check(swapped):", passed_on(assertion.body)), _block("def main():", turns)]
    constants = "".join(f"{name} = {value}\n" for name, value in (assertion.constants or {}).items())
    parts = [
        _builder(built, other),
        _block(passed_on(f"def transform(sdfg, {_SWAPPED}):"), "\n".join(statements)),
        constants,
        *main,
        assertion.helpers,
        _INCONCLUSIVE,
        _block('if __name__ == "__main__":', _ENTRIES[rerun]),
    ]
    return _with_imports([*heading, _EXITS], built, folders, "\n\n".join(filter(None, parts)))


def _with_imports(heading: Sequence[str], built: Data, folders: Sequence[str], code: str) -> str:
    aliases = (("networkx", "nx"), ("numpy", "np"))
    installed = ["import dace", *(f"import {module} as {name}" for module, name in aliases if _uses(code, name))]
    installed += sorted({line for call in built["calls"] for line in _step(call)[0]})
    own = sorted({call["module"] for call in built["calls"] if "module" in call}) if folders else []
    installed += [
        f'print("Using", sys.modules[{_quoted(module)}].__file__, file=sys.stderr)'
        for module in own
        if module.partition(".")[0] != "dace"
    ]
    guarded = _block("try:", "\n".join(installed)) + _block("except Exception:", "traceback.print_exc()\nsys.exit(2)")
    finder = _FIND_MODULES.format(folders=f"[{', '.join(map(_quoted, folders))}]") if folders else ""
    standard = [f"import {name}" for name in _STANDARD_MODULES.split() if _uses(finder + guarded + code, name)]
    wrapped = (textwrap.wrap("".join(c if c.isprintable() else " " for c in text), _WIDTH) for text in heading)
    comment = "\n#\n".join("\n".join(f"# {line}" for line in lines) for lines in wrapped)
    return "\n\n".join(filter(None, [comment, "\n".join(standard), finder, guarded, code]))


def _uses(code: str, module: str) -> bool:
    return re.search(rf"(?<![\w.\"]){module}\.\w", code) is not None
