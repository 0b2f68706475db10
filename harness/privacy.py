"""Keeping values that came from the environment out of reproducers and reports, which are meant to be published.

Such a value is replaced by `${NAME}`. A part of one, such as the password in a URL or one key of a list, is replaced by
`${NAME#N}`, where N counts the parts. A replay puts the values of its own environment back.
"""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

_PLACEHOLDER = re.compile(r"\$\{(\w+)(?:#(\d+))?\}")
_CLIP = "..."  # What anyorder and pytest leave where they cut a long text.
_PART = re.compile(r"""[^\s,;:=@/?&"'{}\[\]]+""")
_SECRET_NAME = re.compile(r"token|secret|passw|pass\b|pass_|_pwd|key|credential|auth(?!or)|private|cookie|dsn", re.I)
# These describe the machine or the CI job. Their values are words that a target may well use for reasons of its own.
_ORDINARY_NAME = re.compile(
    r"(CI|GITHUB|GITLAB|RUNNER|XDG|LC|LS|PYTHON|PYENV|CONDA|TOX|VIRTUAL|PYTEST_XDIST|PYTEST_CURRENT|TERM|ANYORDER).*"
    r"|.*PATH|LANG(UAGE)?|COLORTERM|USER|LOGNAME|HOSTNAME|EDITOR|PAGER|PS\d|BASH_FUNC.*"
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{,15}|[A-Z]{,15}")  # Such as "production", which is in other texts by chance.
_SETTING = re.compile(r"true|false|none|null|\d{,5}", re.I)  # No secret, whatever its name, as in MAX_TOKENS=4096.
_SHORTEST_SECRET, _SHORTEST_VALUE = 4, 8  # Characters. A shorter value shows in a text by chance too often.

_KEYS_THAT_NAME_CODE = frozenset(
    """
    aliases base error file folder format function html id inputs kind leaks_at name operand order other_findings
    outcomes packages pass patch plants reproducer role rule site source sources state status steps target text vary
    versions
    """.split()  # noqa: SIM905
)
"""In a reproducer or a JSON report, these hold what came from the user's files or from anyorder itself."""


def _private_parts(value: str, has_secret_name: bool) -> Iterator[tuple[int, str]]:
    """The parts of a value that could show alone, each with its number."""
    previous, previous_end = "", 0
    for number, match in enumerate(_PART.finditer(value), 1):
        part, separator = match[0], value[previous_end : match.start()]
        is_password_of_url = separator == ":" and value.startswith("@", match.end())
        is_argument = separator.strip("\"' ") in ("=", ":") or (previous.startswith("--") and not part.startswith("-"))
        is_named_secret = is_argument and _SECRET_NAME.search(previous) and not _SETTING.fullmatch(part)
        if is_password_of_url or is_named_secret or (has_secret_name and not part.isalpha()):
            is_private = len(part) >= _SHORTEST_SECRET
        else:
            is_private = len(part) >= _SHORTEST_VALUE and (has_secret_name or any(map(str.isdigit, part)))
        if is_private:
            yield number, part
        previous, previous_end = part, match.end()


def _private_values(name: str, value: str) -> Iterator[tuple[str, str]]:
    """The texts to hide for one variable, each with its placeholder."""
    has_secret_name = bool(_SECRET_NAME.search(name))
    is_ordinary = not has_secret_name and (_ORDINARY_NAME.fullmatch(name) or _PLAIN_WORD.fullmatch(value))
    is_path = os.path.isabs(value) and os.path.exists(value)
    if is_ordinary or is_path or _SETTING.fullmatch(value) or not re.fullmatch(r"\w+", name):
        return
    if len(value.strip()) >= (_SHORTEST_SECRET if has_secret_name else _SHORTEST_VALUE):
        yield value, f"${{{name}}}"
        yield from ((part, f"${{{name}#{number}}}") for number, part in _private_parts(value, has_secret_name))


def _spellings(text: str) -> list[str]:
    """`text` as it is, as bytes and as JSON, and each of those as `repr` shows it. They differ in their escapes."""
    once = {text, repr(os.fsencode(text))[2:-1], json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    return sorted(once | {repr(each)[1:-1] for each in once})


class _Hider:
    """Replaces the private values of one environment."""

    def __init__(self, environment: Iterable[tuple[str, str]]) -> None:
        self._placeholders: dict[str, str] = {}
        for name, value in sorted(environment):
            for text, placeholder in _private_values(name, value):
                for spelling in _spellings(text):
                    self._placeholders.setdefault(spelling, placeholder)
        longest_first = sorted(self._placeholders, key=lambda text: (-len(text), text))
        # A plain word counts only as a whole word. A placeholder that is already there is kept.
        patterns = [rf"\b{text}\b" if text.isalpha() else re.escape(text) for text in longest_first]
        self._pattern = re.compile("|".join([_PLACEHOLDER.pattern, *patterns]))

    def may_be_in(self, json_text: str) -> bool:
        return any(json.dumps(value)[1:-1] in json_text for value in self._placeholders)

    def hide(self, text: str) -> str:
        text = self._pattern.sub(lambda match: self._placeholders.get(match[0], match[0]), text)
        if _CLIP not in text:
            return text
        pieces = text.split(_CLIP)
        last = len(pieces) - 1
        return _CLIP.join(self._hide_cut(piece, at > 0, at < last) for at, piece in enumerate(pieces))

    def _hide_cut(self, piece: str, is_cut_at_start: bool, is_cut_at_end: bool) -> str:
        """Hides what is left of a value at the ends of a clipped text."""
        for value, placeholder in self._placeholders.items():
            if value.isalpha() and len(value) < 2 * _SHORTEST_VALUE:  # The start of a word starts many others too.
                continue
            if is_cut_at_start and is_cut_at_end and len(piece) >= _SHORTEST_SECRET and piece in value:
                return placeholder
            lengths = range(min(len(value), len(piece)), _SHORTEST_SECRET - 1, -1)
            if is_cut_at_end and (kept := next((n for n in lengths if piece.endswith(value[:n])), 0)):
                piece = piece[:-kept] + placeholder
            if is_cut_at_start and (kept := next((n for n in lengths if piece.startswith(value[-n:])), 0)):
                piece = placeholder + piece[kept:]
        return piece


_hider_for = functools.lru_cache(maxsize=1)(_Hider)


def _hider() -> _Hider:
    return _hider_for(tuple(os.environ.items()))


def hide(text: str) -> str:
    """`text` with a placeholder for each value that came from the environment."""
    return _hider().hide(text) if len(text) >= _SHORTEST_SECRET else text


def _map_texts(data: Any, change: Callable[[str], str], skipped_keys: Collection[str] = _KEYS_THAT_NAME_CODE) -> Any:
    """Changes the keys too, since a table may count things by a reason or by the name of a test."""
    if isinstance(data, Mapping):
        return {
            _map_texts(key, change): part if key in skipped_keys else _map_texts(part, change, skipped_keys)
            for key, part in data.items()
        }
    if isinstance(data, (list, tuple)):
        return [_map_texts(part, change, skipped_keys) for part in data]
    return change(data) if isinstance(data, str) else data


def hide_in(data: Any) -> Any:
    """`hide` for every text in JSON or TOML data, except under the keys that name code."""
    return _map_texts(data, _hider().hide)


def variables_in(data: Any) -> list[str]:
    """The names of the variables that `data` has placeholders for."""
    names: set[str] = set()

    def note(text: str) -> str:
        names.update(name for name, _ in _PLACEHOLDER.findall(text))
        return text

    _map_texts(data, note)
    return sorted(names)


def restore_in(data: Any, variables: Collection[str]) -> Any:
    """Puts back the values of those of `variables` that are set here."""

    def value_of(match: re.Match[str]) -> str:
        name, number = match.groups()
        if name not in variables or name not in os.environ:
            return match[0]
        if number is None:
            return os.environ[name]
        parts: dict[int, str] = dict(enumerate(_PART.findall(os.environ[name]), 1))
        return parts.get(int(number), match[0])

    return _map_texts(data, lambda text: _PLACEHOLDER.sub(value_of, text), ()) if variables else data


def as_private_json(data: Mapping[str, Any]) -> str:
    """For a file that anyorder reads back. Values are hidden under every key, and `environment` names their variables.

    `restore_in` with those names gives the data again.
    """
    hider, text = _hider(), json.dumps(data)
    if not hider.may_be_in(text):  # The usual case. Such a file may be large, and is written every few seconds.
        return text
    hidden = _map_texts(data, hider.hide, ())
    variables = {name for name, _ in _PLACEHOLDER.findall(json.dumps(hidden))} & os.environ.keys()
    return json.dumps({**hidden, "environment": sorted(variables)})


def shell_command(words: Iterable[str]) -> str:
    """As `shlex.join`, but the shell takes each private value from its own environment."""
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    hidden, quoted, done = hide(word), "", 0
    for match in _PLACEHOLDER.finditer(hidden):
        is_whole_variable = match[2] is None and match[0] not in word
        if is_whole_variable:
            before = hidden[done : match.start()]
            quoted += (shlex.quote(before) if before else "") + f'"{match[0]}"'
            done = match.end()
    return quoted + shlex.quote(hidden[done:]) if hidden[done:] or not quoted else quoted
