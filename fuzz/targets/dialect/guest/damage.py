"""Controls for a plug-in's oracle: programs that are damaged on purpose, which it must tell from the original.

A class may make them itself, with `damage`. Otherwise they come from edits to the program's text, which know nothing
of the IR, and from the members that make other programs.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import signal
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from .members import CheckedDialect, Data
from .oracle import DialectOracle

Maker = Callable[[], Any]
"""Makes one damaged program. It may raise, or give None."""

_MOST_TRIES = 80
_OTHER_PROGRAMS = 3
_WORD = re.compile(r"\w+|[-+*/<>]")
_LEAST_SECONDS, _SLOWDOWN = 0.5, 20  # Damage can make a loop endless.
_DAMAGE = "damage to the program"


def control(oracle: DialectOracle, attempt: int) -> Data | None:
    """The fields of a `Control`. None if the class cannot run this program, but does reject invalid ones.

    Each `attempt` makes other damage, since a damaged program may kill the process.
    """
    dialect, rng = oracle.dialect, Random(f"{oracle.source.seed} {attempt}")
    advice = (
        ""
        if dialect.has("damage")
        else "; if that method is correct, add a damage() method that returns broken programs"
    )
    if oracle.is_blank and not oracle.uses_compare:
        why = "run() gave only None, NaN, empty collections or unreadable objects, so there was nothing to compare"
        return {"damage": _DAMAGE, "is_noticed": False, "explanation": why}
    if oracle.nan_output is not None and not oracle.uses_compare:
        why = f"item {oracle.nan_output!r} of what run() gives is NaN for all the inputs that were tried"
        return {"damage": _DAMAGE, "is_noticed": False, "explanation": why}
    if oracle.compares:
        member = "compare()" if oracle.uses_compare else "run()"
        is_noticed = _any_noticed(oracle, _makers(dialect, oracle.source.text, rng, attempt), _computes_otherwise)
        why = f"{member} showed no difference between the original and any deliberately damaged copy{advice}"
        return {"damage": _DAMAGE, "is_noticed": is_noticed, "explanation": why}
    # Validity is no property of one program, so the rejection of any will do.
    texts = itertools.chain([oracle.source.text], _generated_texts(dialect))
    if any(_any_noticed(oracle, _makers(dialect, text, rng, attempt), _is_invalid) for text in texts):
        return None
    return {
        "damage": _DAMAGE,
        "is_noticed": False,
        "explanation": f"validate() accepted every deliberately damaged program{advice}",
    }


def _computes_otherwise(oracle: DialectOracle, damaged: Any) -> bool:
    """An error does not count: a `run` that gives the same for every program may still fail on a malformed one."""
    oracle.dialect.validate(damaged)
    difference = oracle.difference(damaged)
    return difference is not None and difference["kind"] in ("wrong", "race")


def _is_invalid(oracle: DialectOracle, damaged: Any) -> bool:
    try:
        oracle.dialect.validate(damaged)
    except Exception:
        return True
    return False


class _OutOfTime(BaseException):
    """No `Exception`, so that the class does not swallow it."""


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise _OutOfTime

    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def _any_noticed(oracle: DialectOracle, makers: Iterator[Maker], notices: Callable[[DialectOracle, Any], bool]) -> bool:
    for make in makers:
        with (
            contextlib.suppress(Exception, SystemExit, _OutOfTime),
            _time_limit(_LEAST_SECONDS + _SLOWDOWN * oracle.seconds),
        ):
            if (damaged := make()) is not None and notices(oracle, damaged):
                return True
    return False


def _makers(dialect: CheckedDialect, text: str, rng: Random, attempt: int) -> Iterator[Maker]:
    if dialect.has("damage"):
        yield from itertools.islice(map(_maker, dialect.programs("damage", dialect.fresh(text), rng)), _MOST_TRIES)
        return
    # Another program is the likeliest to be noticed. It comes first, unless it may be what ended the last attempt.
    others = (functools.partial(dialect.fresh, other) for other in _generated_texts(dialect))
    yield from itertools.islice(others, 1 if attempt == 0 else 0)
    edited = (functools.partial(dialect.parse, each) for each in _edited_texts(text, rng))
    # Whichever kind suits this IR should have its turn early.
    turns = itertools.zip_longest(edited, _from_members(dialect, text, rng))
    yield from itertools.islice(filter(None, itertools.chain.from_iterable(turns)), _MOST_TRIES)
    yield from others


def _maker(program: Any) -> Maker:
    return program if isinstance(program, functools.partial) else lambda: program


def _from_members(dialect: CheckedDialect, text: str, rng: Random) -> Iterator[Maker]:
    with contextlib.suppress(Exception):  # These members only add to the choice.
        for candidate in itertools.islice(dialect.programs("smaller", dialect.fresh(text)), _MOST_TRIES // 4):
            yield _maker(candidate)
    while dialect.has("mutate"):
        yield lambda: dialect.mutate(dialect.fresh(text), rng)


def _generated_texts(dialect: CheckedDialect) -> Iterator[str]:
    for seed in range(_OTHER_PROGRAMS) if dialect.has("generate") or dialect.has("strategy") else ():
        with contextlib.suppress(Exception):
            yield _generated_text(dialect, seed)


@functools.cache
def _generated_text(dialect: CheckedDialect, seed: int) -> str:
    return dialect.print(dialect.generate(seed, []))


def _edited_texts(text: str, rng: Random) -> Iterator[str]:
    """Each has one line dropped, doubled or moved, or one word changed."""
    lines, words = text.splitlines(keepends=True), list(_WORD.finditer(text))
    seen = {text: None}
    for _ in range(2 * _MOST_TRIES) if words else ():
        edited = _with_word_changed(text, words, rng) if rng.random() < 0.7 else _with_line_changed(lines, rng)
        if edited not in seen:
            seen[edited] = None
            yield edited


def _with_word_changed(text: str, words: list[re.Match[str]], rng: Random) -> str:
    word = rng.choice(words)
    if word[0].isdecimal() and len(word[0]) < 20:
        new = rng.choice([str(int(word[0]) + 1), f"-{word[0]}", "0"])
    else:
        # A word that looks alike is likely to be of the same kind, such as another operator or another value's name.
        alike = [each[0] for each in rng.choices(words, k=20) if each[0] != word[0] and _look(each) == _look(word)]
        new = rng.choice(alike or [rng.choice(words)[0], f"{word[0]}_"])
    return text[: word.start()] + new + text[word.end() :]


def _look(word: re.Match[str]) -> tuple[object, ...]:
    return word.string[word.start() - 1 : word.start()], word[0].isalpha(), word[0].isalnum(), len(word[0]) == 1


def _with_line_changed(lines: list[str], rng: Random) -> str:
    rest = list(lines)
    line = rest.pop(rng.randrange(len(rest))).removesuffix("\n") + "\n"
    for _ in range(rng.choice((0, 0, 1, 2))):
        rest.insert(rng.randrange(len(rest) + 1), line)
    return "".join(rest)
