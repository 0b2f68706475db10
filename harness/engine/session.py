"""A session: one target, loaded once in a guest, and run there under any number of orders."""

from __future__ import annotations

import contextlib
import json
import math
import os
import socket
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from anyorder.harness.errors import OptionError, UsageError
from anyorder.harness.findings import Place
from anyorder.harness.guest.tracing.reach import SLOWDOWN, Aim
from anyorder.harness.isolation.extent import find_extent
from anyorder.harness.isolation.opening import open_view
from anyorder.harness.isolation.view import ProjectView
from anyorder.harness.paths import cache_folder

from .draws import Rerun, drawing_sites, draws_of, ending_of
from .facts import Facts, SiteUse, site_uses
from .order import HASH_SEED, STARTS, Order, Start
from .outcome import STDOUT, Outcome, Run
from .outputs import Files, printed
from .plugins import graph_plugins
from .process import DEFAULT_MEMORY, Died, Heartbeat, Process, find_python
from .target import Target
from .timings import without_reported_timings

DEFAULT_TIMEOUT = 30.0
LOAD_TIMEOUT = 120.0  # An import gets at least this long: its first time may compile a whole package.

_LITS_TIMINGS = ".lit_test_times.txt"
_CLEAN_UP_SECONDS = 5.0  # For the `finally` blocks of a target that is interrupted.

# The kept guest lives on, with the servers that warm and cold runs are forked from. A fresh one serves a single run.
_Guest = Literal["kept", "fresh"]


class PastDeadline(Exception):
    """The session's deadline has passed. The run that it cut short says nothing of the target."""


class Session:
    """Runs one variant at a time. An order that asks for a start from which forking is not safe gets a colder one.

    Every run is in one private view of the project that `folder` lies in. It starts from the files that the target's
    import left, and what it writes is gone before the next.

    With `plain`, the target is an adapter: it takes and returns JSON data, and its own file is not permuted. It starts
    in an empty folder, unless it is a `whole_program`. `warm_up` is the argument of its first run, whose files stay.

    `cleans_up` is for an adapter that leaves work to `guest.processes.at_end`: each process then gets up to `timeout`
    to do it. `hash_seed` is that of warm and cold runs.
    """

    def __init__(
        self,
        target: Target,
        *,
        python: str | Path | None = None,
        packages: Iterable[str] = (),
        plain: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
        env: Mapping[str, str] | None = None,
        warm_up: object = None,
        watch: Iterable[str] = (),
        folder: Path | None = None,
        path: Iterable[Path] = (),
        memory: int = DEFAULT_MEMORY,
        vary: Iterable[str] = (),
        whole_program: bool = False,
        arguments: Iterable[str] = (),
        cleans_up: bool = False,
        hash_seed: int = HASH_SEED,
    ) -> None:
        self.cleans_up, self.hash_seed = cleans_up, hash_seed
        self.vary = tuple(vary)
        self.whole_program = whole_program or not plain  # Tasks, workers and reused ids are varied too.
        self.target, self.python, self.packages = target, find_python(python), tuple(packages)
        self.plain, self.timeout, self.warm_up, self.memory = plain, timeout, warm_up, memory
        self.env, self.watch, self.path = dict(env or {}), tuple(watch), tuple(path)
        if target.program:  # An interpreter that the user named comes first, as if its environment were active.
            folders = [os.path.dirname(self.python), self.env.get("PATH", os.environ.get("PATH", os.defpath))]
            self.env["PATH"] = os.pathsep.join(folders if python else folders[::-1])
        self.arguments = tuple(arguments)
        self.folder = (folder or Path.cwd()).resolve()
        self.blind_spots: list[str] = []
        self.known_sites: dict[str, SiteUse] = {}
        self.first_runs: dict[Start, Run] = {}  # The import ("fresh") and the warm-up ("cold"), in the base order.
        self.runs = 0
        self.deadline = math.inf  # By `time.monotonic`. Past it, a run raises `PastDeadline`.
        self.files = Files(self.folder, self.watch)
        self._draws = draws_of(target, self.folder, self.packages)
        self._view: ProjectView | None = None
        # The projects of these are in the view too.
        self.source_folders = [] if plain or target.import_root is None else [target.import_root]
        self._roots: dict[_Guest, Process] = {}  # Each guest's first process.
        self._servers: dict[Start, Process | None] = {}  # None where forking is not safe.
        self._threaded_starts: set[Start] = set()  # Kept past a restart, since finding one costs a run that hangs.
        self._bare_numbers = False  # As the servers have run.
        self._busy: Process | None = None  # The one that is running the target.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.stop()
        finally:
            if self._view is not None:
                self._view.close()
                self._view = None

    def stop(self) -> None:
        """End the guests, but keep the view, which may have been slow to make. A later run starts new guests."""
        try:
            if busy := self._busy:
                busy.interrupt()
                busy.wind_down(self.timeout if self.cleans_up else _CLEAN_UP_SECONDS)
            if self.cleans_up and (warm := self._servers.get("warm")):
                self.view.reset(warm.files)
                warm.wind_down(self.timeout)
        finally:
            self._end_guests()

    def _end_guests(self) -> None:
        if self._busy:
            self._busy.channel.close()
            self._busy = None
        for server in filter(None, self._servers.values()):
            server.channel.close()
        for root in self._roots.values():
            root.end()
        self._roots, self._servers = {}, {}

    @property
    def view(self) -> ProjectView:
        if self._view is None:
            if self.whole_program and self.folder == self.folder.parent:
                raise UsageError(
                    "nothing was run: the current folder is /, which cannot be protected from writes; "
                    "start in the project's folder"
                )
            self._view = open_view(find_extent(self.folder, self.python, self.source_folders, cold=not self.plain))
        return self._view

    def forget(self) -> None:
        """The next batch starts from the warm guest again. Here every batch does."""

    def cancel(self) -> None:
        """Make a run that another thread is waiting for end now. The session must then be closed."""
        self.deadline, give_up = 0.0, time.monotonic() + _CLEAN_UP_SECONDS
        if busy := self._busy:
            busy.interrupt()
            while self._busy is busy and time.monotonic() < give_up:
                time.sleep(0.01)
        for root in list(self._roots.values()):
            with contextlib.suppress(OSError):
                root.channel.shutdown(socket.SHUT_RDWR)

    def _kept_root(self) -> Process:
        return self._roots.get("kept") or self._start("kept", self.hash_seed)

    def _start(self, guest: _Guest, hash_seed: int) -> Process:
        view, target = self.view, self.target
        folder = self.folder if self.whole_program else view.empty
        # The guest runs elsewhere, where a relative entry would mean something else.
        inherited = self.env.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
        search = os.pathsep.join(os.path.abspath(entry) for entry in inherited.split(os.pathsep) if entry)
        env = {**self.env, "PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": search}
        root = self._roots[guest] = Process.start(self.python, view, folder, env)
        file = view.path(target.file) if target.file and not self.plain else target.file
        roots = [*self.path, target.import_root, self.folder, folder]
        settings = {
            "do": "start",
            "file": file and str(file),
            "module": target.module,
            "function": target.function,
            "plain": self.plain,
            "packages": self.packages,
            "vary": self.vary,
            "mounts": dict(target.mounts),
            "plugins": graph_plugins(self.vary, self.folder),
            "arguments": view.words([target.program, *self.arguments] if target.program else self.arguments),
            "path": list(dict.fromkeys(str(view.path(each)) for each in roots if each is not None)),
            "view": view.to_data(),
            "whole_program": self.whole_program,
            "private": str(view.private),
            "cache": str(cache_folder() / "code"),
        }
        try:
            self.blind_spots = root.ask(settings)["blind"]
        except Died as death:
            said = (view.private / "stderr").read_text(errors="replace").strip().splitlines()
            reason = said[-1] if said else f"it is not a Python interpreter ({death})"
            raise OptionError("python", f"{self.python} cannot be used: {reason}") from None
        return root

    def server(self, start: Start, bare_numbers: bool = False) -> Process | None:
        """The process to fork `warm` or `cold` runs from, or None if that would not be safe."""
        if self._servers and self._bare_numbers != bare_numbers:
            self.stop()
        self._bare_numbers = bare_numbers
        if start == "warm" and self.target.program:  # A program is a new process in every run.
            return None
        server = self._server(start)
        return None if self._draws.forks_collide else server

    def _server(self, start: Start) -> Process | None:
        if start in self._threaded_starts:
            return None
        if start not in self._servers:
            parent = self._kept_root() if start == "cold" else self._server("cold")
            self._servers[start] = parent and self._prepare(parent, start)
        return self._servers[start]

    def _prepare(self, parent: Process, start: Start) -> Process | None:
        order = Order(start="fresh" if start == "cold" else "cold", bare_numbers=self._bare_numbers)
        if start == "warm" and self.plain and self.warm_up is None:
            return parent
        step = "load" if start == "cold" else "warm"
        request = {"do": step, "order": self._order_data(order), "argument": self.warm_up}
        timeout = max(self.timeout, LOAD_TIMEOUT) if start == "cold" or self.plain else self.timeout
        process, began = parent.fork(not self.plain), time.monotonic()
        try:
            run = self._read(order, self._ask(process, request, timeout), began)
        except Died as death:
            run = Run(order, death.outcome, seconds=time.monotonic() - began)
        if run.outcome.status == "hung" and start == "warm" and self._drops_threaded_server("cold"):
            return None
        if run.outcome.status == "raised" and self._has_collided(run, self.warm_up, timeout):
            self._end(process)
            return self._prepare(parent, start)
        self.first_runs[order.start] = run
        usable = run.facts.forkable and (start == "warm" or run.outcome.status == "returned")
        if not usable:
            self._end(process)
        elif start == "cold" or self.plain:
            process.files = self.view.snapshot()
        return process if usable else None

    def _drops_threaded_server(self, start: Start) -> bool:
        """After a run has hung: stops forking from its server if that has native threads, and says whether it did.

        A fork has none of those threads, so it waits for ever on any work that it hands them. An adapter keeps its
        servers, since starting anew for each run would cost a campaign or a suite too much.
        """
        forked_from: Start = "warm" if start == "warm" and self._servers.get("warm") else "cold"
        server = self._servers.get(forked_from)
        if self.plain or start == "fresh" or server is None or not server.has_threads():
            return False
        for name in STARTS[: STARTS.index(forked_from) + 1]:
            if dropped := self._servers.get(name):
                dropped.end()
            self._servers[name] = None
            self._threaded_starts.add(name)
        return True

    def _order_data(self, order: Order, draws: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return {**order.to_data(), "draws": draws or self._draws.to_data()}

    def _rerun(self, order: Order, argument: object, timeout: float | None) -> Rerun:
        def rerun(draws: dict[str, Any]) -> Run:
            self.runs -= 1  # It tries no order of the caller's.
            return self._execute([(order, argument)], timeout, draws=draws)[0]

        return rerun

    def _has_collided(self, run: Run, argument: object, timeout: float | None) -> bool:
        """Whether a value that the run drew had been used up by an earlier run. If so, that will not happen again."""
        draws, known = self._draws, self._draws.unrepeated
        if draws.is_new(run, drawing_sites(run)):
            draws.look_for_collision(self._rerun(run.order, argument, timeout))
        if run.outcome.kind == "crash" and run.order.start != "fresh" and not draws.forks_collide:
            inherited = [site for site in self._drawn_before_forks() if site not in run.sites]
            if draws.is_new(run, inherited):
                alone = self._rerun(replace(run.order, start="fresh"), argument, timeout)
                draws.look_for_collision(alone)
                if not draws.unrepeated.isdisjoint(inherited):
                    draws.forks_collide = ending_of(alone(draws.to_data())) != ending_of(run)
                    return draws.forks_collide
        return draws.unrepeated != known

    def _drawn_before_forks(self) -> list[str]:
        """The sites whose values every fork inherits. Looking for a collision among them costs two imports.

        A campaign's adapter is spared that for an installed library's draws: one call of a pass does not use those up.
        """
        return [
            site
            for first in self.first_runs.values()
            for site in drawing_sites(first)
            if self.whole_program or first.sites[site].is_users
        ]

    def _end(self, process: Process) -> None:
        if self.cleans_up:
            process.wind_down(self.timeout)
        process.end()

    def _ask(
        self, process: Process, request: Mapping[str, Any], limit: float, heartbeat: Heartbeat | None = None
    ) -> Any:
        left = self.deadline - time.monotonic()
        self._busy, process.cleans_up = process, self.cleans_up  # After Ctrl-C it stays busy, for `close` to deal with.
        try:
            answer = process.ask(request, min(limit, left), self.memory, heartbeat)
        except Died as death:
            self._busy = None
            if death.outcome.status == "hung" and left < limit:
                raise PastDeadline from None
            raise
        self._busy = None
        return answer

    def _outputs(self, outcome: Outcome, opened: Iterable[str]) -> tuple[dict[str, str], dict[str, int]]:
        """What counts of all that a run printed and wrote, and checksums of what does not."""
        written = self.view.written()
        outputs, streams = self.files.watched(self.view, written), printed(self.view)
        if self.target.program:
            streams = {name: without_reported_timings(text) for name, text in streams.items()}
            written = {path: file for path, file in written.items() if os.path.basename(path) != _LITS_TIMINGS}
        if self.target.function is None:
            outputs |= streams
        elif outcome.status == "returned" and outcome.value is None and streams[STDOUT]:
            outputs[STDOUT] = streams[STDOUT]
        sums = {name: hash(text) for name, text in streams.items()} | self.files.checksums(self.view, written, opened)
        return outputs, {name: sums[name] for name in sums if name not in outputs}

    def _read(self, order: Order, reply: dict[str, Any], began: float) -> Run:
        seconds, opened = time.monotonic() - began, reply.pop("written")
        if not self.plain or reply["outcome"]["status"] != "returned" or "evidence" in reply:
            reply = json.loads(json.dumps(reply).replace(json.dumps(self.view.root)[1:-1], ""))
        told = reply.pop("outcome")  # Under the names of `Outcome`'s fields.
        frames, ignored = told.pop("frames", ()), told.pop("ignored", {})
        reply["chosen_frames"] = [frame for frame in frames if frame["chosen"]]
        outcome = Outcome(**told, frames=tuple(map(Place.from_data, frames)))
        if not self.plain:
            outputs, sums = self._outputs(outcome, opened)
            outcome = replace(outcome, outputs=outputs, uncompared=sums | ignored)
        sites = site_uses(reply.pop("sites"))
        self.known_sites.update(sites)
        listed = reply.pop("choices")
        choices = None if listed is None else tuple((site, number, size) for site, number, size in listed)
        signature = reply.pop("signature")
        return Run(order, outcome, sites, choices, signature, seconds, Facts.from_data(reply))

    def _parent_for(self, order: Order, traces_origins: bool) -> Process:
        server = self.server("warm", order.bare_numbers) if order.start == "warm" else None
        if server is None and (order.start != "fresh" or self.target.program):
            server = self.server("cold", order.bare_numbers)
        if server is None and traces_origins and order.hash_seed == self.hash_seed:
            return self._kept_root()  # It has not imported the target, and such a run needs no new addresses.
        return server or self._start("fresh", order.hash_seed)

    def _execute(
        self,
        variants: Sequence[tuple[Order, object]],
        timeout: float | None,
        heartbeat: Heartbeat | None = None,
        draws: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> list[Run]:
        if time.monotonic() > self.deadline:
            raise PastDeadline
        first = variants[0][0]
        parent = self._parent_for(first, bool(options.get("origins")))
        is_fresh = parent is self._roots.get("fresh")
        limit = self.timeout if timeout is None else timeout
        if parent.parent is None:  # The run must import the target first.
            imported = self.first_runs.get("fresh")
            limit += LOAD_TIMEOUT if imported is None else 5 * imported.seconds * (not imported.died)
        limit *= SLOWDOWN if options.get("lines") else 1
        options["read_first"] = [site for site, use in self.known_sites.items() if use.source == "graph read first"]
        requests = [
            {"order": self._order_data(order, draws), "argument": argument, **options} for order, argument in variants
        ]
        self.runs += len(variants)
        process, began = parent.fork(not self.plain), time.monotonic()
        try:
            earlier = []
            for _ in range(first.calls_before):
                reply = self._ask(process, {"do": "rehearse", "order": requests[0]["order"]}, limit)
                earlier.append(self._read(first, reply, began))
                began = time.monotonic()
            replies = self._ask(process, {"do": "run", "variants": requests}, limit, heartbeat)
            self._end(process)
            pairs = zip(variants, replies, strict=True)
            runs = [self._read(order, reply, began) for (order, _), reply in pairs]
            runs[0] = replace(runs[0], earlier=tuple(earlier))
        except Died as death:
            runs = [self._after_death(first, death.outcome, began)]
        except BaseException:
            self.close()
            process.channel.close()
            raise
        if is_fresh:
            self._roots.pop("fresh").end()
        return runs

    def _after_death(self, order: Order, outcome: Outcome, began: float) -> Run:
        if self.target.function is None and outcome.status == "crashed":
            outputs = {STDOUT: printed(self.view)[STDOUT]}
            left_quietly = outcome.exit_status == 0
            outcome = Outcome("returned", outputs=outputs) if left_quietly else replace(outcome, outputs=outputs)
        return Run(order, outcome, seconds=time.monotonic() - began)

    def run(
        self,
        order: Order,
        argument: object = None,
        *,
        timeout: float | None = None,
        detail: bool = False,
        origins: int = 0,
        count_calls: bool = False,
        lines: Aim | None = None,
        trail: bool = False,
        line_log: Mapping[str, Any] | None = None,
        save_graph: Mapping[str, Any] | None = None,
        save_held: Mapping[str, Any] | None = None,
        heartbeat: Heartbeat | None = None,
    ) -> Run:
        """`detail` gathers evidence on the sites that `order` names, and `origins` adds where their sets were made.

        `origins` is the number of frames to keep of each allocation. Those of `lines` that the run reaches are listed
        in its facts. With `trail`, its facts hold the values that each statement of chosen code read and left.
        `line_log`, `save_graph` and `save_held` are arguments for the guest's `LineLog`, `GraphSaver` and
        `HeldPrograms`.
        """
        options: dict[str, Any] = {"detail": detail, "origins": origins, "count_calls": count_calls}
        options |= {"lines": lines, "trail": trail}
        options |= {"line_log": line_log, "save_graph": save_graph, "save_held": save_held}
        while True:
            run = self._execute([(order, argument)], timeout, heartbeat, **options)[0]
            if run.outcome.status == "hung" and not any(options.values()) and self._drops_threaded_server(order.start):
                continue
            if heartbeat or not self._has_collided(run, argument, timeout):  # What reports as it goes is not repeated.
                return run

    def run_batch(
        self, variants: Sequence[tuple[Order, object]], timeout: float | None = None, lines: Aim | None = None
    ) -> list[Run]:
        """Run several variants one after another in one fork, which is faster but does not keep them apart."""
        if len(variants) > 1:
            runs = self._execute(variants, timeout, lines=lines)
            if len(runs) == len(variants):
                return runs
        return [self.run(order, argument, timeout=timeout, lines=lines) for order, argument in variants]

    def _ask_aside(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        """Ask a fork of the warmest process there is. The answer is empty if it dies."""
        process = (self._servers.get("warm") or self._servers.get("cold") or self._kept_root()).fork()
        try:
            answer: Mapping[str, Any] = process.ask(request, max(self.timeout, LOAD_TIMEOUT))
        except Died:
            return {}
        process.end()
        return answer

    def values_equal(self, left: Outcome, right: Outcome) -> bool:
        """Ask the `==` of the returned objects themselves."""
        if "kept" not in self._roots:
            self.server("cold")
        return bool(self._ask_aside({"do": "compare", "left": left.pickled, "right": right.pickled}).get("same"))

    def versions(self, packages: Iterable[str] = ()) -> dict[str, str]:
        """Those of the guest's Python, the chosen packages and these."""
        return dict(self._ask_aside({"do": "versions", "packages": [*self.packages, *packages]}))
