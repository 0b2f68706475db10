"""A command as a target, such as `make test` or `lit tests`."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.errors import UsageError

_LIT = re.compile(r"lit|lit\.py|llvm-lit")
_RUNS_THE_NEXT_WORD = re.compile(r"-m|run|python[\d.]*")  # As in `python -m lit` and `uv run lit`.


@dataclass(frozen=True)
class Command:
    """`words` are run in `folder`, with no shell."""

    words: tuple[str, ...]
    folder: Path

    def __post_init__(self) -> None:
        if not self.words or not self.words[0]:
            raise UsageError("--exec needs a command; give it after --, as in `--exec -- make test`")
        if any("\0" in word for word in self.words):
            raise UsageError("--exec: a command cannot hold a NUL character")

    @property
    def is_lit(self) -> bool:
        names = [os.path.basename(word) for word in self.words]
        programs = [name for before, name in itertools.pairwise(names) if _RUNS_THE_NEXT_WORD.fullmatch(before)]
        return any(map(_LIT.fullmatch, [names[0], *programs[:1]]))

    @property
    def script(self) -> str:
        """The guest's module that runs it."""
        return "anyorder_guest.children." + ("run_lit" if self.is_lit else "run_command")

    def own_python(self) -> str | None:
        """The interpreter of the environment that the program was picked from, as in `/some/env/bin/lit`."""
        folder = os.path.dirname(self.words[0])
        if not os.path.isabs(folder):
            return None
        if re.fullmatch(r"python[\d.]*", os.path.basename(self.words[0])):
            return shutil.which(self.words[0])
        return shutil.which("python", path=folder) if Path(folder).with_name("pyvenv.cfg").exists() else None

    def portable_words(self, root: Path) -> list[str]:
        """With paths in the project made relative, and a program outside it left to be found on PATH."""
        program, *arguments = (
            os.path.relpath(word, self.folder) if os.path.isabs(word) and Path(word).is_relative_to(root) else word
            for word in self.words
        )
        if os.path.isabs(program):
            program = os.path.basename(program)
        elif os.sep in self.words[0] and os.sep not in program:
            program = os.path.join(os.curdir, program)
        return [program, *arguments]


def search_path(env: Mapping[str, str], python: str, is_named: bool) -> str:
    """PATH for a command. An interpreter that the user named comes first, as if its environment were active."""
    inherited, folder = env.get("PATH", os.environ.get("PATH", os.defpath)), os.path.dirname(python)
    return os.pathsep.join([folder, inherited] if is_named else [inherited, folder])
