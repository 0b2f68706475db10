"""How the configuration reaches the commands: as defaults that any flag overrides."""

from __future__ import annotations

import glob
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from anyorder.cli.config import Check, Config, Interpreter, load_config
from anyorder.harness.engine.target import Target
from anyorder.harness.isolation.settings import views_with
from anyorder.harness.paths import project_root

if TYPE_CHECKING:
    from anyorder.harness.checks.checking import CheckSpec

_SHARED = {
    "check": ("packages", "python", "orders", "timeout", "memory", "strict", "vary", "seed", "jobs", "out"),
    "pytest": ("packages", "python", "seed", "out"),
    "fuzz": ("python", "strict", "jobs", "out"),
    "replay": ("python",),
    "gate": ("seed", "jobs", "out"),
}
_FUZZ_DEFAULTS = {"target": "builtin", "passes": (), "options": (), "corpus": (), "no_compile": False}


def _found(value: object) -> Any:
    return value.find() if isinstance(value, Interpreter) else value


def _shared(config: Config, name: str) -> object:
    resumes = click.get_current_context().params.get("resume") is True
    return False if resumes and name == "strict" else _found(config.options[name])


def _for_fuzz(config: Config, name: str) -> object:
    """These describe the configured target, and a resumed campaign has its own."""
    sources = map(click.get_current_context().get_parameter_source, ("target", "resume"))
    table = {} if ParameterSource.COMMANDLINE in sources else config.fuzz
    return {**_FUZZ_DEFAULTS, **table, "no_compile": not table.get("compile", True)}[name]


def configure(context: click.Context, isolated: bool) -> None:
    """Leave the `Config` in `context.obj` and the defaults in its `default_map`, if the command takes any."""
    command = context.invoked_subcommand
    if isolated:
        context.with_resource(views_with(reads_configuration=False))
    if command not in _SHARED:
        return
    context.obj = config = Config(project_root()) if isolated else load_config()
    defaults = {name: partial(_shared, config, name) for name in _SHARED[command] if name in config.options}
    if command == "fuzz" and config.fuzz:
        defaults |= {name: partial(_for_fuzz, config, name) for name in _FUZZ_DEFAULTS}
    context.default_map = {command: defaults}


def given_flags(context: click.Context) -> dict[str, Any]:
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name: context.params[name] for name, source in sources.items() if source is ParameterSource.COMMANDLINE}


def check_spec(check: Check, config: Config, flags: Mapping[str, Any]) -> tuple[CheckSpec, int | None]:
    """What to run for a check, and in how many orders. A flag beats its table, which beats the rest."""
    from anyorder.harness.checks.checking import CheckSpec

    options = {**config.options, **check.options, **flags}
    names = ("packages", "python", "watch", "timeout", "strict", "vary", "arguments")
    fields = {name: _found(options[name]) for name in names if name in options}
    spec = CheckSpec(Target.parse(check.target, config.root), config.root, **fields)
    return replace(spec, memory=options["memory"] << 20) if "memory" in options else spec, options.get("orders")


def project_python(config: Config) -> str | None:
    python: str | None = _found(config.options.get("python"))
    return python


def python_for(reproducer: Path, config: Config) -> str | None:
    """The interpreter that `interpreters` names for this file or a folder above it, else the project's."""
    file = reproducer.resolve()
    for pattern, interpreter in config.interpreters.items():
        matches = (config.root / name for name in glob.glob(pattern, root_dir=config.root, recursive=True))
        if any(file.is_relative_to(match.resolve()) for match in matches):
            return interpreter.find()
    return project_python(config)
