"""SDFGs from the annotated `@dace.program` functions of a Python source."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

from dace.frontend.python.parser import DaceProgram

_MODULE = "corpus"


def programs(source: str, folder: str) -> dict[str, Any]:
    """Runs the source as a module. `folder` is where the modules that it imports may be."""
    sys.path.append(folder)
    path = Path(f"{_MODULE}.py").resolve()  # The front end reads a function's text from its file.
    path.write_text(source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(_MODULE, path)
    assert spec is not None
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    found = {name: value for name, value in vars(module).items() if isinstance(value, DaceProgram)}
    return {name: program for name, program in found.items() if program.f.__module__ == _MODULE}


def to_sdfg(program: Any) -> Any:
    """As the front end leaves it, since simplifying is among what is tested."""
    for parameter in inspect.signature(program.f).parameters.values():
        if parameter.annotation is parameter.empty:
            raise TypeError(f"its parameter {parameter.name} has no annotation, so no input can be made up for it")
    return program.to_sdfg(simplify=False)
