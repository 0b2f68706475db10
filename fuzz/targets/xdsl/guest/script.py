"""The files that go with a finding: a lit test, and a script that needs only xDSL."""

from __future__ import annotations

import ast
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Any

from xdsl.parser import Parser

from . import programs
from .passes import spec_of
from .programs import MlirProgram

_START = '''\
"""Exits 1 while the defect is there, 0 once it is gone, and 2 if it cannot run."""

from __future__ import annotations

import importlib
import signal
import sys
import traceback

try:
    from xdsl.context import Context
    from xdsl.ir import Block, Operation, SSAValue, Use
    from xdsl.parser import Parser
    from xdsl.passes import ModulePass
    from xdsl.universe import Universe
    from xdsl.utils.arg_spec import ArgSpec
    from xdsl.utils.exceptions import DiagnosticException
{imports}except ImportError as error:
    print("cannot run:", error)
    sys.exit(2)

PASS, OPTIONS, KIND = {name!r}, {options!r}, {kind!r}
PROGRAM = {program}
'''

_MAIN = """\
def load_pass():
    if ":" in PASS:
        module, _, name = PASS.partition(":")
        sys.path.append(".")
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    else:
        found = Universe.get_multiverse().all_passes[PASS]()
    if isinstance(found, type):
        found = found.from_spec(ArgSpec(found.name, OPTIONS))
    return found.apply if isinstance(found, ModulePass) else lambda context, module: found(module, **{keywords!r})


def load_program():
    context = Context(allow_unregistered=True)
    for name, load in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, load)
    module = Parser(context, PROGRAM).parse_module()
    module.verify()
{reordering}    return context, module


def time_out(*_):
    raise TimeoutError("the pass has not ended after 10 seconds")


def main():
    signal.signal(signal.SIGALRM, time_out)
    apply, outputs = load_pass(), []
    # Sets of these are ordered by address. Scrambled, the addresses of several copies show more of those orders.
    for owner in (Block, Operation, SSAValue, Use):
        owner.__hash__ = lambda self: hash(str(id(self)))
    for context, module in [load_program() for _ in range(20)]:
{expecting}        try:
            signal.alarm(10)
            apply(context, module)
        except Exception as error:
            print("the pass raises", type(error).__name__, error)
            return 0 if KIND != "crash" and isinstance(error, DiagnosticException) else 1
        finally:
            signal.alarm(0)
        try:
            module.verify()
            check_dominance(module)
        except Exception as error:
            print(f"{{module}}\\nthe output is invalid: {{error}}")
            return 1
{comparing}        outputs.append(str(module))
    if KIND == "divergent" and len(set(outputs)) > 1:
        print("the pass gives several outputs:", *sorted(set(outputs))[:2], sep="\\n")
        return 1
    print("the defect does not show")
    return 0
"""

_CHECKS_FOLLOW = "# The rest judges the output. It is the same for every defect of this kind.\n"

_END = """\
if __name__ == "__main__":
    try:
        sys.exit(main())
    except Exception:
        traceback.print_exc()
        sys.exit(2)
"""

_INTERPRETER = (
    *("values", "surroundings", "machine"),
    *("arithmetic", "control", "memory", "structured", "stencils", "vectors"),
    "comparison",
)
"""Its modules, each after those that it imports."""

_COMPARING = """\
        if difference := expected.difference(module):
            print(f"{module}\\nthe output computes something else: {difference}")
            return 1
"""


def files(program: MlirProgram, pass_name: str, finding: Mapping[str, Any]) -> dict[str, str]:
    text = programs.readable_text(program)
    made = {"reproduce.py": _script(program, text, pass_name, finding)}
    if ":" not in pass_name:  # `xdsl-opt` knows only the registered passes.
        made["test.mlir"] = _lit_test(text, pass_name, finding["options"])
    return made


def input_seed(rng: Random) -> int:
    """The seed of a comparison's inputs."""
    return rng.getrandbits(31)


def _lit_test(text: str, pass_name: str, options: Mapping[str, Any]) -> str:
    command = ["xdsl-opt", "%s", "-p", shlex.quote(str(spec_of(pass_name, options))).replace("%", "%%")]
    try:
        Parser(programs.context(allow_unregistered=False), text).parse_module()
    except Exception:
        command.append("--allow-unregistered-dialect")
    return f"// RUN: {' '.join(command)}\n\n{text}"


def _script(program: MlirProgram, text: str, pass_name: str, finding: Mapping[str, Any]) -> str:
    use_orders, is_wrong = programs.numbered_use_orders(program), finding["kind"] == "wrong"
    modules = ["dominance"]
    if use_orders:
        modules.append("use_lists")
    if is_wrong:
        modules += [f"interpreter/{name}" for name in _INTERPRETER]
    imports, bodies = zip(*map(_source_of, modules), strict=True)
    start = _START.format(
        imports="".join(f"    {line}\n" for line in _merged(node for each in imports for node in each)),
        name=pass_name,
        options=spec_of(pass_name, finding["options"]).parameters,
        kind=finding["kind"],
        program=repr(text) if "'''" in text else f"r'''\n{text}'''",
    )
    seed = input_seed(Random(finding["seed"]))
    main = _MAIN.format(
        keywords=finding["options"],
        reordering=f"    impose_orders(module, {use_orders})\n" if use_orders else "",
        expecting=f"        expected = Behaviour(module, {seed})\n" if is_wrong else "",
        comparing=_COMPARING if is_wrong else "",
    )
    return "\n\n".join([start, main, _CHECKS_FOLLOW, *bodies, _END])


def _source_of(module: str) -> tuple[list[ast.Import | ast.ImportFrom], str]:
    """The imports of one of our modules, and what follows them. So a script judges exactly as the campaign did."""
    source = (Path(__file__).parent / f"{module}.py").read_text(encoding="utf-8")
    imports = [node for node in ast.parse(source).body if isinstance(node, (ast.Import, ast.ImportFrom))]
    return imports, "\n".join(source.splitlines()[imports[-1].end_lineno :]).strip() + "\n"


def _merged(imports: Iterable[ast.Import | ast.ImportFrom]) -> list[str]:
    """One line for each module, without those whose source the script holds."""
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for node in imports:
        if isinstance(node, ast.Import):
            names[ast.unparse(node)] = {}
        elif not node.level and node.module != "__future__":
            names[f"from {node.module} import "].update(dict.fromkeys(each.name for each in node.names))
    return [start + ", ".join(imported) for start, imported in names.items()]
