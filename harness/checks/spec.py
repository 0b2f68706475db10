"""What one check runs, where, and with which limits."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.harness.engine.plugins import checked_vary
from anyorder.harness.engine.process import DEFAULT_MEMORY
from anyorder.harness.engine.session import DEFAULT_TIMEOUT, Session
from anyorder.harness.engine.target import Target, is_dotted_name
from anyorder.harness.errors import OptionError, UsageError
from anyorder.harness.guest.children.lit import is_lit
from anyorder.harness.paths import portable, project_root


@dataclass(frozen=True)
class CheckSpec:
    """What to run, and where. Every field but `strict` is an argument of `Session`."""

    target: Target
    folder: Path
    packages: tuple[str, ...] = ()
    python: str | Path | None = None
    watch: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int = DEFAULT_MEMORY
    strict: bool = False
    env: Mapping[str, str] = field(default_factory=dict)
    vary: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # The target's `sys.argv[1:]`.

    def __post_init__(self) -> None:
        for name in self.packages:
            if not is_dotted_name(name):
                raise OptionError("package", f"{name}: not an import name; give one package for each --package")
        object.__setattr__(self, "vary", checked_vary(self.vary))
        if self.vary and self.target.program:
            raise OptionError(
                "vary",
                f"{self.vary[0]}: cannot be used with --exec or `exec`; check a function or a script, "
                "or set `vary = []` in the command's own entry of `checks`",
            )
        if not self.timeout > 0:
            raise UsageError(f"--timeout {self.timeout}: must be above 0")

    @property
    def root(self) -> Path:
        return project_root(self.folder)

    @property
    def name(self) -> str:
        return self.target.text(self.root)

    def new_session(self) -> Session:
        return Session(**{name: value for name, value in vars(self).items() if name != "strict"})

    @property
    def portable_arguments(self) -> list[str]:
        """The target's arguments, with each absolute path into the project made relative to `folder`."""
        return [os.path.relpath(word, self.folder) if _is_in(word, self.root) else word for word in self.arguments]

    @property
    def title(self) -> str:
        """The target with its arguments, as a report names this check."""
        if self.target.program:
            return shlex.join(self.portable_command)
        return f"{self.name} -- {shlex.join(self.portable_arguments)}" if self.arguments else self.name

    @property
    def portable_command(self) -> list[str]:
        """For a target that is a program: its words, to be run in `folder`."""
        return [self.target.portable_program(self.root, self.folder), *self.portable_arguments]

    def plain_command(self, calls: int = 1) -> list[str]:
        """How to run the target without anyorder, from its folder. A function is called `calls` times."""
        target = self.target
        if target.program:
            return self.portable_command
        file = portable(target.file, self.folder) if target.file else None
        if target.function is None:
            return ["python", *([file] if file else ["-m", target.module]), *self.portable_arguments]
        name = target.function.partition(".")[0]
        if file and "." not in target.module:
            load = f'import runpy; {name} = runpy.run_path({json.dumps(file, ensure_ascii=False)})["{name}"]'
        else:
            load = f"from {target.module} import {name}"
        prints = (f"print({target.function}())" for _ in range(calls))
        return ["python", "-c", "; ".join([load, *prints]), *self.portable_arguments]

    @property
    def is_lit(self) -> bool:
        return self.target.program is not None and is_lit([self.target.program, *self.arguments])


def _is_in(word: str, root: Path) -> bool:
    return os.path.isabs(word) and Path(word).is_relative_to(root)
