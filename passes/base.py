"""What a pass is: a way to match, named legality checks, and a rewrite."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from anyorder.ir import Editor, Graph

M = TypeVar("M")
Predicate = TypeVar("Predicate", bound=Callable[[Any, Any], bool])

_MARK = "_is_legality_check"


def check(predicate: Predicate) -> Predicate:
    """Marks a method `(self, match) -> bool` as a legality check. True lets the rewrite go ahead."""
    setattr(predicate, _MARK, True)
    return predicate


class Pass(ABC, Generic[M]):
    """A rewrite, applied wherever it matches and all of its checks hold, until that is nowhere.

    Checks are asked in the order written, and only until one refuses, so each may rely on those before it.
    """

    name: ClassVar[str]
    """The name of the class, unless set."""
    checks: ClassVar[tuple[str, ...]] = ()
    """The names of the methods marked with `check`, inherited ones first."""
    resumes: ClassVar[bool] = False
    """Whether `match` is a generator that stays right when the match it last gave is applied.

    Otherwise matching starts again after each application, which is safe but takes quadratic time.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = vars(cls).get("name", cls.__name__)
        members = (member for base in reversed(cls.__mro__) for member in vars(base).items())
        cls.checks = tuple(dict.fromkeys(name for name, value in members if getattr(value, _MARK, False)))

    @abstractmethod
    def match(self, graph: Graph) -> Iterable[M]:
        """The candidates in one graph, without changing it. Each nested graph gets a call of its own."""

    @abstractmethod
    def apply(self, editor: Editor, match: M) -> None:
        """Rewrite one match, through the editor only."""


@dataclass(frozen=True)
class Pipeline:
    """Passes that run in turn, again and again, until none of them applies."""

    name: str
    passes: tuple[Pass[Any], ...]
    summary: str = ""
