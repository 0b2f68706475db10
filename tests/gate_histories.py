"""Random histories of a small project whose order bugs are known, and the gate's verdict on each."""

import contextlib
import copy
import itertools
from dataclasses import dataclass, field
from random import Random

from gate_repos import Repo

from anyorder.cli.config import load_config
from anyorder.cli.gate.gating import GateOptions, run_gate

CONFIG = '[tool.anyorder]\nchecks = ["cases.py::everything"]\npackages = ["comp"]\norders = 3\n'
SAFE, DIFFERS, CRASHES = range(3)
WALKS = (
    'out += [f"{label} {{item}}" for item in {walked}]{note}',
    'for item in {walked}:{note}\n        out.append("{label} " + item)',
    'out.append("{label} " + ",".join({walked})){note}',
)


@dataclass
class Block:
    """A set and a walk over it. `number` is its identity, which the project's text does not show."""

    number: int
    label: str
    variable: str
    walk: str
    state: int
    reason: str = ""
    is_pinned: bool = False  # Part of a copy. Mending or moving it then would leave no one truth.

    def lines(self):
        walked = f"sorted({self.variable})" if self.state == SAFE else self.variable
        note = f"  # anyorder: accept {self.reason}" * bool(self.reason)
        text = f'{self.variable} = {{"{self.label}_a", "{self.label}_b"}}\n    '
        text += self.walk.format(label=self.label, walked=walked, note=note)
        text += '\n    {"b": 0}[out[-1][-1]]' * (self.state == CRASHES)
        return f"    {text}".split("\n")


@dataclass
class Function:
    name: str
    module: str
    blocks: list
    padding: int = 0


@dataclass
class Project:
    rng: Random
    functions: list = field(default_factory=list)
    serial: int = 0

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def blocks(self, wanted=lambda block: True):
        return [block for function in self.functions for block in function.blocks if wanted(block)]

    def pick(self, wanted):
        return self.rng.choice(self.blocks(wanted) or [self.new_block(SAFE)])  # A block of no function is no change.

    def new_block(self, state):
        label = self.fresh("op")
        variable = self.rng.choice(["names", self.fresh("live")])
        return Block(self.serial, label, variable, self.rng.choice(WALKS), state)

    def add_function(self):
        blocks = [self.new_block(self.rng.choice([SAFE, SAFE, DIFFERS])) for _ in range(self.rng.randint(1, 2))]
        self.functions.append(Function(self.fresh("emit"), self.rng.choice(["early", "late"]), blocks))

    def add_bug(self):
        self.rng.choice(self.functions).blocks.append(self.new_block(DIFFERS))

    def drop_a_sort(self):
        self.pick(lambda block: block.state == SAFE and not block.is_pinned).state = DIFFERS

    def fix(self):
        block = self.pick(lambda block: block.state != SAFE and not block.is_pinned)
        block.state, block.reason = SAFE, ""

    def fix_one_and_break_its_neighbour(self):
        for block in self.rng.choice(self.functions).blocks:
            if not block.is_pinned:
                block.state, block.reason = (DIFFERS if block.state == SAFE else SAFE), ""

    def worsen(self):
        self.pick(lambda block: block.state == DIFFERS and not block.is_pinned).state = CRASHES

    def move_function(self):
        function = self.rng.choice(self.functions)
        function.module, function.padding = self.rng.choice(["early", "late", "other"]), self.rng.randint(0, 4)

    def move_lines(self):
        self.rng.choice(self.functions).blocks.reverse()

    def rename_function(self):
        self.rng.choice(self.functions).name = self.fresh("lower")

    def rename_variable(self):
        self.pick(lambda block: not block.is_pinned).variable = self.fresh("seen")

    def copy_bug(self):
        original = self.pick(lambda block: block.state == DIFFERS and not block.reason)
        twin, original.is_pinned = self.new_block(DIFFERS), True
        twin.variable, twin.walk = original.variable, original.walk
        twin.label, twin.is_pinned = self.rng.choice([original.label, twin.label]), True
        self.functions.append(Function(self.fresh("copy"), self.rng.choice(["early", "other"]), [twin]))

    def accept(self):
        self.pick(lambda block: block.state != SAFE and not block.is_pinned).reason = self.fresh("harmless, see ")

    def render(self):
        """The files, and the place of each block's walk."""
        modules, places = {name: [] for name in ("early", "late", "other")}, {}
        for function in self.functions:
            lines = modules[function.module]
            lines += ["# A remark."] * function.padding + [f"def {function.name}():", "    out = []"]
            for block in function.blocks:
                places[block.number] = f"comp/{function.module}.py", len(lines) + 2
                lines += block.lines()
            lines += ["    return out", ""]
        calls = ", ".join(f"{function.module}.{function.name}()" for function in self.functions)
        files = {f"comp/{name}.py": "\n".join(lines) for name, lines in modules.items()}
        entry = f"from . import early, late, other\n\ndef run():\n    return [{calls}]\n"
        cases = "import comp\n\ndef everything():\n    return comp.run()\n"
        return {**files, "comp/__init__.py": entry, "cases.py": cases, "pyproject.toml": CONFIG}, places


STEPS = [
    *(Project.add_bug, Project.drop_a_sort, Project.fix, Project.fix_one_and_break_its_neighbour, Project.worsen),
    *(Project.move_function, Project.move_lines, Project.rename_function, Project.rename_variable),
    *(Project.copy_bug, Project.accept),
]


def truth(base, head):
    before, (_, old_places), (_, places) = {each.number: each for each in base.blocks()}, base.render(), head.render()
    for block in head.blocks():
        old = before.get(block.number, Block(0, "", "", "", SAFE))
        if block.state != SAFE:
            is_known = block.state <= old.state or block.reason not in ("", old.reason)
            yield "known" if is_known else "new", *places[block.number]
        elif old.state != SAFE:
            yield "fixed", *old_places[block.number]


def play(seed, folder):
    """The branch's steps, the truth and the gate's findings. The base has a history of its own."""
    rng = Random(seed)
    project = Project(rng)
    for step in (
        Project.add_function,
        Project.add_function,
        *rng.choices([Project.accept, Project.drop_a_sort, *STEPS], k=2),
    ):
        step(project)
    base, repo = copy.deepcopy(project), Repo.create(folder / "repo", project.render()[0])
    steps = rng.choices(STEPS, k=rng.randint(1, 3))
    for step in steps:
        step(project)
    repo.commit(project.render()[0])
    with contextlib.chdir(repo.top):
        verdict = run_gate(load_config(), GateOptions("main", out=folder / "found"))
    found = [(finding.state, *verdict.line_of(finding)) for finding in verdict.findings]
    untested = [("untested", verdict.inconclusive, 0)] * bool(verdict.inconclusive)
    return [step.__name__ for step in steps], sorted(truth(base, project)), sorted(itertools.chain(found, untested))
