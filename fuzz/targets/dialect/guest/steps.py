"""A pass of a plug-in: finding it by name, giving it its options, and taking its output."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from anyorder_guest import loading

from .members import CheckedDialect, ProtocolError, Unfit, summary
from .pass_output import IN_PLACE, PROGRAM, UnclearOutput, declared_return, output_of


def option_values(options: Mapping[str, str]) -> dict[str, Any]:
    """A pass's options arrive as the texts of Python literals."""
    return {name: ast.literal_eval(text) for name, text in options.items()}


class PassFunction:
    """For a name in `passes()`, for `PASS:RULE+RULE`, or for the user's `module:function`."""

    def __init__(self, dialect: CheckedDialect, name: str, folders: Sequence[str]) -> None:
        self._dialect, self.name = dialect, name
        self._function = _find(dialect, name, folders)
        declared = declared_return(dialect.raw, name)
        if declared not in (None, PROGRAM, IN_PLACE) and not callable(declared):
            raise ProtocolError(f"returns: {name} must have {PROGRAM!r}, {IN_PLACE!r} or a function, not {declared!r}")
        self.returns = declared
        self._mismatch_of_names = functools.cache(lambda names: self._mismatch(dict.fromkeys(names)))
        """Each variant asks, and binding a signature is slow."""
        self._signature: inspect.Signature | None = None
        with contextlib.suppress(ValueError):  # Native code need not tell its parameters.
            self._signature = inspect.signature(self._function, follow_wrapped=False)

    def require_callable(self, options: Mapping[str, str]) -> None:
        """A keyword-only option that has no default may yet come from a corpus file."""
        parameters = self._signature.parameters.values() if self._signature else ()
        keywords = {each.name: "None" for each in parameters if each.kind is each.KEYWORD_ONLY}
        if mismatch := self._mismatch({**keywords, **options}):
            must = "does not take these options" if options else "must be a function of the program alone"
            raise ProtocolError(f"the pass {self.name} {must}: {mismatch}")

    def _mismatch(self, options: Mapping[str, object]) -> str | None:
        try:
            if self._signature is not None:
                self._signature.bind("program", **options)
        except TypeError as error:
            return str(error)
        return None

    def with_options(self, options: Mapping[str, str]) -> Callable[[Any], Any]:
        """`options` hold Python literals."""
        if mismatch := self._mismatch_of_names(tuple(options)):
            raise Unfit(f"the pass {self.name} does not take these options: {mismatch}")
        return functools.partial(self._function, **option_values(options))

    def output(self, given: Any, returned: Any) -> Any:
        """The transformed program. Raises `Unfit` where a guess might be wrong."""
        try:
            return output_of(self._dialect, self.returns, given, returned, (Exception, ProtocolError))
        except UnclearOutput:
            raise self.unclear(returned) from None
        except Exception as error:
            raise Unfit(f"`returns` fails on what {self.name} gave: {summary(error)}") from None

    def unclear(self, returned: object) -> Unfit:
        what = "None" if returned is None else f"a {type(returned).__name__}"
        return Unfit(
            f"the pass returned {what}, which may not be the transformed program; "
            f"declare what {self.name} returns in the class's `returns`"
        )


def _find(dialect: CheckedDialect, name: str, folders: Sequence[str]) -> Any:
    whole, colon, rest = name.partition(":")
    if name in dialect.passes:
        function = dialect.passes[name]
    elif whole in dialect.passes and dialect.has("with_rules"):
        function = dialect.raw.with_rules(whole, rest.split("+") if rest else [])
    elif not colon:
        raise ProtocolError(f"there is no pass {name}; the target has {', '.join(dialect.passes) or 'none'}")
    else:
        function = loading.resolve(name, folders)
        if callable(function) and dialect.has("as_pass"):
            function = dialect.raw.as_pass(function)
    if not callable(function):
        raise ProtocolError(f"the pass {name} is not a function")
    return function


pass_named = functools.lru_cache(maxsize=512)(PassFunction)
