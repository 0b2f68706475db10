"""The options of the `python` command that keep it from importing a `sitecustomize` from PYTHONPATH."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

_TAKE_A_VALUE = "WXcm"
_LONG_WITH_A_VALUE = "--check-hash-based-pycs"


class PythonOptions:
    """A command line of Python's, parsed as far as the script, `-c` or `-m`."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = list(arguments)
        self._switches: dict[int, str] = {}  # By position: the letters of a word that take no value, as in `-IBc`.
        self.program = ""  # The script, or the module of `-m`.
        position = 1
        while position < len(arguments) and arguments[position].startswith("-"):
            word = arguments[position]
            if word in ("-", "--"):
                return
            if word.startswith("--"):
                position += 2 if word == _LONG_WITH_A_VALUE else 1
                continue
            end = next((index for index, letter in enumerate(word) if letter in _TAKE_A_VALUE), len(word))
            self._switches[position] = word[1:end]
            option, value = word[end : end + 1], word[end + 1 :]
            if option and not value:
                position += 1
                value = "".join(arguments[position : position + 1])
            if option in ("c", "m"):
                self.program = value if option == "m" else ""
                return
            position += 1
        self.program = "".join(arguments[position : position + 1])

    def _has(self, letter: str) -> bool:
        return any(letter in letters for letters in self._switches.values())

    @property
    def skips_site(self) -> bool:
        return self._has("S")

    def heeding_environment(self, env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Arguments and an environment with the same effect, but without `-E` and `-I`."""
        if not (self._has("E") or self._has("I")):
            return self._arguments, dict(env)
        arguments = []
        for position, word in enumerate(self._arguments):
            letters = self._switches.get(position)
            if letters is None:
                arguments.append(word)
            elif rest := letters.replace("E", "").replace("I", "s") + word[1 + len(letters) :]:
                arguments.append(f"-{rest}")
        kept = {name: value for name, value in env.items() if not name.startswith("PYTHON")}
        if self._has("I"):
            kept["PYTHONSAFEPATH"] = "1"
        return arguments, kept
