"""Unseeded randomness: `random`, `numpy.random`, and `os.urandom`, on which `uuid4`, `secrets` and the rest draw.

Each site draws from a stream of its own, so that it can be varied alone. A generator that the target seeds is left be.

The order's "draws" (see the host's `engine.draws`) hold a secret that all of `os.urandom` is derived from, so that a
key which outlives the run cannot be guessed. Without them, `os.urandom` is the real one.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
import random
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ..core import evidence, hooks, sites
from ..core.control import state
from ..core.native import disguise, replace_builtin
from ..core.rules import mix

_real_urandom = os.urandom
_forks: list[int] = [0]  # The target's own forks, which must not repeat each other's numbers.
_draws_elsewhere = itertools.count(1)


def _seed_by_order(site: sites.Site | None) -> int:
    if site is None or state.paused:
        return mix(next(_draws_elsewhere), *_forks)
    variant = state.variant
    rule = variant.numbers(site.key)
    evidence.note_consumer(variant, site.key, site)
    # Runs that came before in this process drew at this site too, and what they drew may still be in use.
    earlier = len(state.settled) + variant.is_rehearsal * (variant.serial + 1) * 1000
    salt = rule.salt() if not variant.tells_visits_apart or variant.shows(site) else 0
    return mix(site.salt, variant.uses[site.key].count, salt, earlier, *_forks)


def _next_seed(site: sites.Site | None) -> int:
    seed, draws = _seed_by_order(site), state.variant.order.get("draws")
    if draws is None:
        return seed
    if (site.key if site else "") in draws["unrepeated"]:
        return int.from_bytes(_real_urandom(8), "little")
    return seed ^ int(draws["trial"])


def _here() -> sites.Site | None:
    return sites.locate(sys._getframe(1), "random")


def _urandom(size: int, /) -> bytes:
    if state.variant.native or not isinstance(size, int) or size <= 0:
        return _real_urandom(size)
    seed, draws = _next_seed(_here()), state.variant.order.get("draws")
    if draws is None:
        return _real_urandom(size)
    return hashlib.shake_256(f"{draws['secret']} {seed}".encode()).digest(size)


class _SharedGenerator:
    """A module's hidden generator. Until the target seeds it, it is seeded anew whenever the drawing site changes."""

    def __init__(self, seed: Callable[[int], object]) -> None:
        self.seed = seed
        self.seeded = False
        self.last: object = None

    def before_draw(self) -> None:
        if self.seeded or state.variant.native:
            return
        site = _here()
        if self.last != (site, state.variant.serial, _forks[-1]) or state.variant.tells_visits_apart:
            self.last = site, state.variant.serial, _forks[-1]
            self.seed(_next_seed(site) >> 32)
        elif site is not None and state.variant.detail:
            evidence.note_consumer(state.variant, site.key, site)

    def wrap(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def draw(*args: Any, **options: Any) -> Any:
            self.before_draw()
            return function(*args, **options)

        def set_state(*args: Any, **options: Any) -> Any:
            self.seeded = next((value for value in (*args, *options.values())), None) is not None
            self.last = None
            return function(*args, **options) if self.seeded or state.variant.native else None

        def get_state(*args: Any, **options: Any) -> Any:
            self.before_draw()
            self.seeded = self.seeded or not state.variant.native  # The caller expects this very stream to go on.
            return function(*args, **options)

        wrapper = {"seed": set_state, "setstate": set_state, "getstate": get_state}.get(name.replace("_", ""), draw)
        return functools.wraps(function)(wrapper)


def _take_over(module: ModuleType, generator: Any) -> _SharedGenerator:
    shared = _SharedGenerator(generator.seed)
    for name, function in list(vars(module).items()):
        owned = getattr(function, "__self__", None) is generator
        if owned or name in ("seed", "ranf", "sample"):
            wrapper = shared.wrap(name, function)
            wrapper.__module__, wrapper.__name__ = module.__name__, name
            wrapper.__text_signature__ = None  # type: ignore[attr-defined]
            setattr(module, name, disguise(wrapper, wrapper))
    return shared


def _take_over_random() -> None:
    generator = vars(random)["_inst"]
    shared = _take_over(random, generator)
    # Libraries that take a `seed=None` use the hidden generator itself.
    for name in ("random", "getrandbits", "seed", "setstate"):
        setattr(generator, name, shared.wrap(name, getattr(generator, name)))


def _take_over_numpy(module: ModuleType) -> None:
    space = vars(module.mtrand)
    shared = _take_over(module, space["_rand"])

    def fetch(_: ModuleType) -> object:
        """The same goes for numpy's. Its methods cannot be replaced, so fetching it counts as the draw."""
        shared.before_draw()
        return space["_rand"]

    hidden = property(fetch, lambda _, generator: space.update(_rand=generator))
    module.mtrand.__class__ = type("module", (ModuleType,), {"_rand": hidden})


def _seeding(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original(self, _next_seed(_here()) if a is None and not state.variant.native else a, version)

    return seed


def branch(number: int) -> None:
    """In a new process: draw other numbers than the parent does, and than children with another `number` do."""
    _forks[:] = [number, 0]


def _before_fork() -> None:
    _forks[-1] += 1


@contextlib.contextmanager
def unnoticed_fork() -> Iterator[None]:
    """Undo what a fork does to the generators: `random` reseeds itself in the child, which would lose a seed."""
    generator = vars(random)["_inst"]
    saved, forks = generator.getstate(), list(_forks)
    yield
    random.Random.setstate(generator, saved)
    _forks[:] = forks


def install() -> None:
    _take_over_random()
    random.Random.seed = _seeding(random.Random.seed)  # type: ignore[method-assign]
    replace_builtin(os, "urandom", _urandom)
    vars(random)["_urandom"] = os.urandom
    os.register_at_fork(before=_before_fork, after_in_child=lambda: _forks.append(0))
    hooks.after_import("numpy.random", _take_over_numpy)
