"""What became of each node and state, worked out from the editor's record alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from anyorder.ir.editor import Change


@dataclass(frozen=True)
class Step:
    """The net effect of some changes, by id. What they made and removed again appears nowhere."""

    name: str
    added: tuple[int, ...] = ()
    removed: tuple[int, ...] = ()
    modified: tuple[int, ...] = ()
    #: What is gone, with what stands for it in the end.
    replaced: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    #: Which of all these ids are states.
    states: frozenset[int] = frozenset()

    @classmethod
    def of(cls, name: str, changes: Iterable[Change]) -> Step:
        added: dict[int, None] = {}
        modified: dict[int, None] = {}
        gone: dict[int, tuple[int, ...]] = {}
        states = []
        for change in changes:
            if change.kind == "state":
                states.append(change.id)
            if change.action in ("removed", "replaced"):
                gone[change.id] = change.by
            else:
                (added if change.action == "added" else modified)[change.id] = None
        # An heir is removed after what it replaced, if at all, so going backwards finds it resolved.
        for id, heirs in reversed(gone.items()):
            gone[id] = _distinct(last for heir in heirs for last in gone.get(heir, (heir,)) if last not in gone)
        old = sorted(id for id in gone if id not in added)
        return cls(
            name,
            added=_distinct(id for id in added if id not in gone),
            removed=tuple(id for id in old if not gone[id]),
            modified=_distinct(id for id in modified if id not in gone and id not in added),
            replaced={id: gone[id] for id in old if gone[id]},
            states=frozenset(states),
        )

    @property
    def affected(self) -> tuple[int, ...]:
        """What was touched, as ids of the program before."""
        return _distinct([*self.removed, *self.replaced, *self.modified])

    @property
    def produced(self) -> tuple[int, ...]:
        """What was touched, as ids of the program after."""
        return _distinct([*self.added, *self.modified, *(heir for heirs in self.replaced.values() for heir in heirs)])

    def follow(self, ids: Iterable[int]) -> tuple[int, ...]:
        """What these nodes and states are afterwards."""
        removed = set(self.removed)
        return _distinct(heir for id in ids if id not in removed for heir in self.replaced.get(id, (id,)))

    def label(self, id: int) -> str:
        """The name of a touched node or state in the text format."""
        return f"s{id}" if id in self.states else f"n{id}"

    def marks(self) -> dict[int, str]:
        """For each touched id: "added", "removed", "replaced" or "modified"."""
        groups = {"modified": self.modified, "added": self.added, "removed": self.removed, "replaced": self.replaced}
        return {id: action for action, ids in groups.items() for id in ids}

    def __str__(self) -> str:
        def labels(ids: Iterable[int]) -> str:
            return " ".join(map(self.label, ids))

        groups = {"added": self.added, "removed": self.removed, "modified": self.modified}
        parts = [f"replaced {self.label(id)} by {labels(heirs)}" for id, heirs in self.replaced.items()]
        parts += [f"{action} {labels(ids)}" for action, ids in groups.items() if ids]
        return f"{self.name}: {'; '.join(parts) or 'no node or state changed'}"


class Trace:
    """The steps of a pipeline, in order."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._changes: list[Change] = []

    def record(self, name: str, changes: Iterable[Change]) -> Step:
        """Add the changes that one application made."""
        recorded = list(changes)
        self._changes += recorded
        self.steps.append(Step.of(name, recorded))
        return self.steps[-1]

    def total(self, name: str = "all steps") -> Step:
        """All steps as one."""
        return Step.of(name, self._changes)

    def follow(self, ids: Iterable[int]) -> tuple[int, ...]:
        """What nodes and states of the first program are in the last."""
        return self.total().follow(ids)

    def history(self, ids: Iterable[int]) -> list[tuple[Step, tuple[int, ...]]]:
        """Each step that touched a subgraph, with what the subgraph was after it."""
        current = _distinct(ids)
        history = []
        for step in self.steps:
            if not set(current).isdisjoint(step.affected + step.produced):
                current = step.follow(current)
                history.append((step, current))
        return history


def _distinct(ids: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(ids)))
