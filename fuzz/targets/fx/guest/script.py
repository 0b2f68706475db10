"""The script that goes with a finding, and needs only torch.

It holds the source of the functions that the campaign ran, so it calls the pass and compares in the same way.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from random import Random
from typing import Any

from .explaining import pass_arguments
from .oracle import call_seeds
from .passes import TORCH_PASSES
from .programs import Program
from .text import function_name, source_of, with_reordered_users

_QUOTED_MODULES = ("tensors", "running", "torch_passes", "users_passes")

_START = '''\
"""Exits 1 while the defect is there, 0 once it is gone, and 2 if it cannot run."""

from __future__ import annotations

try:
{imports}
except ImportError as error:
    print("cannot run:", error)
    raise SystemExit(2) from None

aten = torch.ops.aten
'''
_IMPORTS = """\
import math
import operator
import pkgutil
import signal
import sys
import traceback
import torch
from torch.fx import Graph, GraphModule
"""

_MAIN = """\
def transform(inputs):
{call}

def main():
    inputs, seeds, gradients = example_inputs(), {seeds}, {gradients}
    expected = observe(build(), inputs, seeds, gradients)
    # A set of nodes is ordered by address. Scrambled, the addresses of several copies show more of those orders.
    torch.fx.Node.__hash__ = lambda node: hash(str(id(node)))
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("the pass has not ended after a minute"))
    codes = set()
    for _ in range(10):
        signal.alarm(60)
        try:
            output = transform(draw_inputs(inputs, 0))
            graphs = [each for each in output.modules() if isinstance(each, GraphModule)]
            for each in graphs:
                each.graph.lint()
            codes.add(code := "".join(each.code for each in graphs))
            mismatch = next(mismatches(expected, observe(output, inputs, seeds, gradients), {{}}), None)
        except Exception as error:
            traceback.print_exc()
            return 2 if isinstance(error, ImportError) else 1
        finally:
            signal.alarm(0)
        if mismatch:
            print(f"{{code}}\\nthe output is wrong: {{mismatch.message}}")
            return 1
{diverging}    print("the defect does not show")
    return 0

{compiling}
if __name__ == "__main__":
    try:
        sys.exit({entry})
    except Exception:
        traceback.print_exc()
        sys.exit(2)
"""

_CALLING_USERS_PASS = """\
    sys.path.insert(0, {folder!r})
    function = pkgutil.resolve_name({reference!r})
    return run_users_pass(lambda: annotate(build(), fake_values(build(), inputs)), inputs, function, {options!r})
"""

_DIVERGING = """\
    if len(codes) > 1:
        print("the pass gives several outputs:", *sorted(codes)[:2], sep="\\n")
        return 1
"""

_COMPILING = '''
def main_with_compile():
    """With `--compile`: whether plain `torch.compile` shows the defect too."""
    inputs, seeds, module = example_inputs(), {seeds}, build()
    expected = observe(build(), inputs, seeds, False)
    try:
        mismatch = next(mismatches(expected, observe(module, inputs, seeds, False, torch.compile(module)), {{}}), None)
    except Exception as error:
        traceback.print_exc()
        return 2 if "InvalidCxxCompiler" in str(error) else 1
    print(f"torch.compile is wrong: {{mismatch.message}}" if mismatch else "torch.compile is right")
    return 1 if mismatch else 0

'''


def files(program: Program, pass_name: str, finding: Mapping[str, Any]) -> dict[str, str]:
    inputs = f"def example_inputs():\n    return {_in_script(list(program.inputs.values()))}\n"
    own = "\n\n".join([*_builders(program, "build"), inputs, _main(program, pass_name, finding)])
    needed, quoted = _definitions_for(own)
    imports = "\n".join(f"    {line}" for line in needed)
    builders, _, main = own.partition("def transform(")
    return {
        "reproduce.py": "\n\n".join(
            [_START.format(imports=imports), builders.rstrip() + "\n", *quoted, f"def transform({main}"]
        )
    }


def _main(program: Program, pass_name: str, finding: Mapping[str, Any]) -> str:
    whole = pass_name.partition(":")[0]
    chosen, arguments = TORCH_PASSES.get(whole), pass_arguments(program, pass_name, finding["options"])
    if chosen is None:
        module, _, name = pass_name.replace("::", ":").rpartition(":")
        folder, module = (str(Path(module).parent), Path(module).stem) if module.endswith(".py") else (".", module)
        call = _CALLING_USERS_PASS.format(folder=folder, reference=f"{module}:{name}", options=arguments)
    else:
        module = "annotate(build(), fake_values(build(), inputs))" if chosen.reads_fake_values else "build()"
        keywords = "".join(f", {name}={value!r}" for name, value in arguments.items())
        call = f"    return {chosen.run.__name__}({module}, inputs{keywords})\n"
    seeds, is_inductor = call_seeds(program, Random(finding["seed"])), chosen is not None and bool(chosen.stages)
    return _MAIN.format(
        call=call,
        seeds=seeds,
        gradients=whole == "min_cut",
        diverging=_DIVERGING if finding["kind"] == "divergent" else "",
        compiling=_COMPILING.format(seeds=seeds) if is_inductor else "",
        entry='main_with_compile() if "--compile" in sys.argv else main()' if is_inductor else "main()",
    )


def _builders(program: Program, name: str) -> Iterator[str]:
    """The source of a function that builds the module, after those that build its submodules."""
    lines = [f"def {name}():", "    _graph, _attributes = Graph(), {}"]
    for number, (target, attribute) in enumerate(program.attributes.items()):
        if isinstance(attribute, Program):
            yield from _builders(attribute, f"{name}_{number}")
            lines.append(f"    _attributes[{target!r}] = {name}_{number}()")
        else:
            lines.append(f"    _attributes[{target!r}] = stored({_in_script(attribute)})")
    lines += [f"    {_building_line(node)}" for node in program.graph.nodes]
    for node in with_reordered_users(program.graph):
        lines.append(f"    {node.name}.users = dict.fromkeys({source_of(list(node.users))})")
    yield "\n".join([*lines, "    return GraphModule(_attributes, _graph)\n"])


def _building_line(node: Any) -> str:
    if node.op == "placeholder":
        return f"{node.name} = _graph.placeholder({node.name!r})"
    if node.op == "output":
        return f"{node.name} = _graph.output({source_of(node.args[0])})"
    target = function_name(node.target) if node.op == "call_function" else repr(node.target)
    arguments = f"{source_of(node.args)}, {source_of(dict(node.kwargs))}"
    return f"{node.name} = _graph.create_node({node.op!r}, {target}, {arguments}, {node.name!r})"


def _in_script(value: Any) -> str:
    return source_of(value).replace("tensor(torch.", "TensorSpec(torch.")


def _definitions_for(source: str) -> tuple[list[str], list[str]]:
    """The imports and the definitions of ours that the source needs, in their own order."""
    imports, definitions = _quotable()
    needed, waiting = dict[str, None](), [source]
    while waiting:
        for node in ast.walk(ast.parse(waiting.pop())):
            if isinstance(node, ast.Name) and node.id not in needed:
                needed[node.id] = None
                waiting.append(definitions.get(node.id, ""))
    by_start: dict[str, list[str]] = {}
    for name, (start, imported) in imports.items():
        if name in needed:
            by_start.setdefault(start, []).append(imported)
    plain = [f"import {name}" for name in sorted(by_start.pop("import"))]
    lines = [*plain, *(f"{start} {', '.join(sorted(names))}" for start, names in by_start.items())]
    return lines, [text for name, text in definitions.items() if name in needed]


@functools.cache
def _quotable() -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """By name: the start and the end of the line that imports it, or the source that defines it."""
    imports, definitions = {}, {}
    sources = (Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8") for module in _QUOTED_MODULES)
    for source in (_IMPORTS, *sources):
        lines = source.splitlines(keepends=True)
        for node in ast.parse(source).body:
            match node:
                case ast.Import(names):
                    imports.update({each.name: ("import", each.name) for each in names})
                case ast.ImportFrom(module, names, 0):
                    imports.update(
                        {each.asname or each.name: (f"from {module} import", ast.unparse(each)) for each in names}
                    )
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign([ast.Name(name)]):
                    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
                    definitions[name] = "".join(lines[first - 1 : node.end_lineno])
    return imports, definitions
