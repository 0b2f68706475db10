"""Runs that share a process, when one of them ends it."""

from anyorder.fuzz.judge.executor import Executor
from anyorder.fuzz.model import BASE, Case, PassStep, Subject

ABORTS_ON_SEVEN = """
import os

class Target:
    def passes(self): return {"sign": lambda numbers: os.abort() if numbers == [7] else [*numbers, os.getpid()]}
    def parse(self, text): return [int(word) for word in text.split()]
    def print(self, numbers): return " ".join(map(str, numbers))
    def present(self, numbers, arrange): return numbers
    def run(self, numbers, rng): return numbers[0]
"""


def test_a_crash_in_a_long_batch_is_charged_to_its_own_run_and_costs_few_forks(opened):
    jobs = [(Case(Subject(str(number), "text"), (PassStep("sign"),)), BASE) for number in range(80)]
    seen = Executor(opened(ABORTS_ON_SEVEN)).observe_all(jobs)
    crashed = seen.pop(7)
    assert crashed.failure.kind == "crash" and all(each.is_correct for each in seen)
    numbers, processes = zip(*(each.result.program.split() for each in seen), strict=True)
    assert numbers == tuple(str(number) for number in range(80) if number != 7)
    assert len(set(processes)) < 20
