"""What the target's draws of chance give, so that they can be blamed and yet do no harm outside the private view.

Two runs under one order must draw the same values, or no draw could be blamed. But what a run leaves outside the view,
such as a key in the home folder or a row in a database, outlives it. So the values follow from a secret that dies with
this process, and a site whose values are seen to collide with an earlier run's draws new ones in every run.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any

from .outcome import Run

_SECRET = os.urandom(32).hex()
_NO_SITE = ""  # Stands for all draws that no chosen code asked for.
_MAX_TRIED_SITES = 16  # Each costs a run.

Rerun = Callable[[dict[str, Any]], Run]
"""Repeats one run, with this in place of `Draws.to_data()`."""


def drawing_sites(run: Run) -> list[str]:
    return [site for site, use in run.sites.items() if use.source == "random"]


def ending_of(run: Run) -> Hashable:
    """How a run ended, without the values that it may have drawn."""
    outcome = run.outcome
    return outcome.status, outcome.error, tuple((place.file, place.line) for place in outcome.frames[:1])


def _result_of(run: Run) -> Hashable:
    return ending_of(run), run.outcome.value_digest, tuple(run.outcome.outputs.items())


class Draws:
    """What is known of one target's draws. See `guest.sources.randomness` for how the values are made."""

    def __init__(self) -> None:
        self.unrepeated: frozenset[str] = frozenset()  # The sites that draw new values in every run.
        self.forks_collide = False  # Runs collide on what the import drew, so each needs an import of its own.
        self._tried: set[tuple[str, Hashable]] = set()

    def to_data(self, trial: int = 0, unrepeated: Iterable[str] = ()) -> dict[str, Any]:
        """Each `trial` but 0 has other values at every site."""
        return {"secret": _SECRET, "trial": trial, "unrepeated": sorted({*self.unrepeated, *unrepeated})}

    def is_new(self, run: Run, sites: Collection[str]) -> bool:
        """Whether no earlier run drew at these sites and ended in this way. Only then is a collision looked for."""
        cases = {(site, ending_of(run)) for site in sites}
        is_new = not cases <= self._tried
        self._tried |= cases
        return is_new

    def look_for_collision(self, rerun: Rerun) -> None:
        """Values collide if a second run with them differs from the first, while a run with other values does not."""
        trial = _new_trial()
        first, second = rerun(self.to_data(trial)), rerun(self.to_data(trial))
        if _result_of(first) == _result_of(second):
            return
        measure = _result_of if ending_of(first) == ending_of(second) else ending_of

        def is_like_first(data: dict[str, Any]) -> bool:
            return measure(rerun(data)) == measure(first)

        if not is_like_first(self.to_data(_new_trial())):
            return
        guilty = [_NO_SITE, *drawing_sites(first)]
        for site in guilty[:_MAX_TRIED_SITES]:
            others = [other for other in guilty if other != site]
            if is_like_first(self.to_data(trial, others)):
                guilty = others
        self.unrepeated |= frozenset(guilty)


def _new_trial() -> int:
    return int.from_bytes(os.urandom(8)) | 1


@functools.lru_cache(maxsize=256)
def draws_of(*target: Hashable) -> Draws:
    """All sessions of one target share what they learn, since they draw the same values."""
    return Draws()
