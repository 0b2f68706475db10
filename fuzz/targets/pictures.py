"""Draws the programs of a finding: ours from their text, and any other IR's from its nodes and edges."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from anyorder import ir
from anyorder.fuzz.model import Evidence
from anyorder.fuzz.targets.air.changes import compared
from anyorder.ir.picture.programs import plain_svg


def draw(evidence: Evidence, name: str) -> str:
    if name in evidence.graphs:
        return plain_svg(name, **evidence.graphs[name], marks=_node_marks(evidence, name))
    if evidence.suffix != ".air":
        raise ValueError("this target cannot draw its programs")
    try:
        return ir.to_svg(ir.parse(evidence.texts[name]), _id_marks(evidence, name))
    except ir.IRError as error:
        raise ValueError(str(error)) from error


def _node_marks(evidence: Evidence, name: str) -> dict[str, str]:
    nodes, swap = evidence.graphs[name]["nodes"], evidence.reported.swap
    if name in ("failing", "passing"):
        return {node: "blamed" for node in nodes if swap and node in (swap.first, swap.second)}
    other: Mapping[str, Any] = evidence.graphs.get("after" if name == "before" else "before", {"nodes": nodes})["nodes"]
    lone = "removed" if name == "before" else "added"
    return {node: "modified" if node in other else lone for node in nodes if other.get(node) != nodes[node]}


def _id_marks(evidence: Evidence, name: str) -> dict[int, str]:
    texts = evidence.texts
    if name in ("failing", "passing"):  # The swapped items are the first lines in which the two listings differ.
        lines = zip(texts.get("failing", "").splitlines(), texts.get("passing", "").splitlines(), strict=False)
        first = next((f"{one} {other}" for one, other in lines if one != other), "")
        return {int(number): "blamed" for number in re.findall(r"\b[ns](\d+)\b", first)}
    if {"before", "after"} <= texts.keys() and not evidence.changes:
        with suppress(ir.IRError):  # The side that cannot be read says so.
            return compared(ir.parse(texts["before"]), ir.parse(texts["after"]))[name == "after"]
    return {id: action for action, ids in evidence.changes.items() for id in ids}
