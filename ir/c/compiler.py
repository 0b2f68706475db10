"""Compiles many variants with one call of the system's C compiler, and runs each in a process of its own."""

from __future__ import annotations

import math
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Literal, NamedTuple

from anyorder.ir.c.blocks import Block
from anyorder.ir.c.graphs import write_program
from anyorder.ir.c.source import CFile
from anyorder.ir.errors import IRError
from anyorder.ir.graph import Graph
from anyorder.ir.inputs import Inputs
from anyorder.ir.results import Array, Result
from anyorder.ir.symbols import free_symbols

# Integers wrap and floats round once per operation, as in the interpreter. The rest shortens the build.
_FLAGS = ("-O0", "-w", "-fwrapv", "-ffp-contract=off", "-fno-asynchronous-unwind-tables", "-pipe")
# Two threads are enough for a WCR to collide, and they must sleep when idle, since campaigns fill every core.
_THREADS = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
_BUILD_SECONDS = 600  # A batch takes seconds, so this only ends a compiler that hangs.
Effects = list[tuple[str, tuple[int | float, ...]]]


class NoCompilerError(IRError):
    """There is no C compiler that works."""


class Variant(NamedTuple):
    """A valid program to run. `schedule` seeds the topological order of each state; 0 keeps the graph's own."""

    program: Graph
    inputs: Inputs
    schedule: int = 0


@dataclass(frozen=True)
class CompiledRun:
    """What a variant did. A "rejected" one could not be translated or compiled; `message` says why if not "ok"."""

    status: Literal["ok", "crashed", "hung", "rejected"]
    outputs: dict[str, Array] = field(default_factory=dict)
    effects: Effects = field(default_factory=list)
    message: str = ""

    @property
    def result(self) -> Result:
        """For `first_difference`."""
        return Result(self.outputs, self.effects)


def emit(program: Graph, schedule: int = 0) -> str:
    """A program as C. The last function takes pointers to the free symbols, then the arguments, each sorted by name."""
    source = CFile()
    write_program(source, program, free_symbols(program), schedule)
    return _runtime() + source.text()


@cache
def _runtime() -> str:
    return resources.files(__package__).joinpath("runtime.h").read_text(encoding="utf-8")


@dataclass
class Compiler:
    """Make one with `find`. `openmp` is false if it has none, and parallel maps then run on one thread."""

    command: tuple[str, ...]
    openmp: bool = True
    #: How often the compiler has been called.
    calls: int = 0

    @classmethod
    def find(cls) -> Compiler:
        """The compiler that $CC names, else `cc`, once it has built and run a small program."""
        named = os.environ.get("CC", "").strip()
        try:
            words = [named] if shutil.which(named) else shlex.split(named or "cc")
        except ValueError as error:
            raise NoCompilerError(f"CC is not a command ({error}): {named}") from None
        path = shutil.which(words[0])
        if path is None:
            missing = f"CC names {words[0]}, which is not a program" if named else "cc is not on the PATH"
            raise NoCompilerError(f"no C compiler: {missing}; install one, or set CC")
        compiler = cls((os.path.abspath(path), *words[1:]))
        if compiler._complaint():
            compiler.openmp = False
            if complaint := compiler._complaint():
                raise NoCompilerError(f"the C compiler {shlex.join(words)} does not work: {complaint}")
        return compiler

    def _complaint(self) -> str:
        source = CFile()
        entry = source.define("void** slots", "#pragma omp parallel for\nfor (I i = 0; i < 2; i++) slots[0];")
        return self._build_and_run(source, [(entry, Block(Graph(), Inputs()))], timeout=60)[0].message

    def run(self, variants: Sequence[Variant], timeout: float = 5) -> list[CompiledRun]:
        """One run for each variant, in their order. Each may take `timeout` seconds, rounded up."""
        source, jobs = CFile(), {}
        runs: dict[int, CompiledRun] = {}
        for number, (program, inputs, schedule) in enumerate(variants):
            try:
                block = Block(program, inputs)
                jobs[number] = write_program(source, program, block.symbols, schedule), block
            except IRError as error:
                runs[number] = CompiledRun("rejected", message=str(error))
        done = self._build_and_run(source, list(jobs.values()), timeout) if jobs else []
        if len(variants) > 1 and done and done[0].status == "rejected":
            # The compiler refused the batch, so halve it until the variants to blame stand alone.
            half = len(variants) // 2
            return self.run(variants[:half], timeout) + self.run(variants[half:], timeout)
        runs.update(zip(jobs, done, strict=True))
        return [runs[number] for number in range(len(variants))]

    def _build_and_run(self, source: CFile, jobs: list[tuple[str, Block]], timeout: float) -> list[CompiledRun]:
        entries = ", ".join(entry for entry, _ in jobs)
        seconds = max(1, math.ceil(min(timeout, 2**31)))
        main = f"int main(void) {{ return run_blocks((const Entry[]){{{entries}}}, {seconds}); }}\n"
        with tempfile.TemporaryDirectory(prefix="anyorder-c-") as name:
            folder = Path(name)
            (folder / "batch.c").write_text(_runtime() + source.text() + main, encoding="ascii")
            if complaint := self._build(folder):
                return [CompiledRun("rejected", message=complaint) for _ in jobs]
            (folder / "blocks").write_bytes(b"".join(block.pack(entry) for entry, (_, block) in enumerate(jobs)))
            endings = _endings(_execute(folder), list(source.labels))
            with (folder / "blocks").open("rb") as blocks:
                outputs = [block.unpack(bytearray(blocks.read(block.size))) for _, block in jobs]
        return [_judge(*ending, arrays, seconds) for ending, arrays in zip(endings, outputs, strict=True)]

    def _build(self, folder: Path) -> str:
        """Returns the compiler's complaint, which is empty if it made a program."""
        self.calls += 1
        openmp = ["-fopenmp"] if self.openmp else []
        command = [*self.command, *_FLAGS, *openmp, "batch.c", "-o", "batch", "-lm"]
        try:
            build = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_BUILD_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return f"compiling did not finish within {_BUILD_SECONDS} s"
        except OSError as error:
            raise NoCompilerError(f"the C compiler {self.command[0]} cannot be started: {error.strerror}") from None
        if build.returncode == 0 and (folder / "batch").exists():
            return ""
        lines = build.stderr.decode(errors="replace").splitlines()
        return next((line for line in lines if "error" in line), f"it made no program (status {build.returncode})")


def _execute(folder: Path) -> str:
    try:
        batch = subprocess.run(
            [folder / "batch"], cwd=folder, env=_THREADS | dict(os.environ), capture_output=True, check=False
        )
    except OSError as error:
        raise NoCompilerError(f"compiled programs cannot be run in {folder.parent}: {error.strerror}") from None
    if batch.returncode:
        raise NoCompilerError(f"a compiled batch could not start its variants (status {batch.returncode})")
    return batch.stdout.decode(errors="replace")


def _endings(log: str, labels: list[str]) -> list[tuple[int, Effects]]:
    """Each variant's wait status, and the side effects that were printed before it."""
    endings: list[tuple[int, Effects]] = []
    effects: Effects = []
    for line in log.splitlines():
        kind, number, *values = line.split()
        if kind == "status":
            endings.append((int(number), effects))
            effects = []
        else:
            seen = tuple(int(value) if value.lstrip("-").isdigit() else float(value) for value in values)
            effects.append((labels[int(number)], seen))
    return endings


def _judge(status: int, effects: Effects, arrays: dict[str, Array], seconds: int) -> CompiledRun:
    code = os.waitstatus_to_exitcode(status)
    if code == 0:
        return CompiledRun("ok", arrays, effects)
    if code == -signal.SIGALRM:
        return CompiledRun("hung", message=f"the compiled program did not end within {seconds} s")
    cause = signal.strsignal(-code) if code < 0 else f"status {code}"
    return CompiledRun("crashed", message=f"the compiled program ended with: {cause}")
