"""Faulty passes, as a user might write them, for campaigns to find."""

import os
import time

from anyorder.ir import Access, Tasklet, parse_code, parse_subset
from anyorder.passes import Pass


def _tasklets(graph):
    return [node for state in graph.states() for node in state.nodes() if isinstance(node, Tasklet)]


class Relabel(Pass):
    """Correct."""

    def match(self, graph):
        return [node for node in _tasklets(graph) if node.label != "seen"][:1] if self.wants(graph) else []

    def wants(self, graph):
        return not any(node.side_effects for node in _tasklets(graph))

    def apply(self, editor, match):
        editor.update_node(match, label="seen")


class ClampsResult(Relabel):
    """Wrong for one sum in seven."""

    def apply(self, editor, match):
        editor.update_node(match, code=match.code + parse_code("y = min(y, 18)"))
        super().apply(editor, match)


class AssumesSize(Relabel):
    """Right only if N is 4."""

    def apply(self, editor, match):
        [edge] = [each for each in match.state.in_edges(match) if each.dst_conn == "x1"]
        editor.update_memlet(edge, subset=parse_subset("1"))
        super().apply(editor, match)


class TwoBugs(Relabel):
    """Crashes on most programs, and miscompiles some of the rest."""

    def apply(self, editor, match):
        if len(match.state.graph.states()) > 1:
            raise KeyError(match.id)
        for edge in match.state.out_edges(match):
            if (
                edge.src_conn
                and isinstance(edge.dst, Access)
                and not match.inputs[1:]
                and edge.memlet.subset.is_element
            ):
                editor.update_node(match, code=match.code + parse_code(f"{edge.src_conn} = 99"))
        super().apply(editor, match)


class FirstInput(Relabel):
    """Forgets all inputs but the first, if a set happens to give the last one first."""

    def apply(self, editor, match):
        first = next(iter(set(match.inputs)), None)  # The line to blame.
        if len(match.inputs) > 1 and first == max(match.inputs):
            editor.update_node(match, code=parse_code("\n".join(f"{name} = 0" for name in match.outputs)))
        super().apply(editor, match)


class Renames(Relabel):
    """Correct in every order, but its output differs."""

    def match(self, graph):
        return [node for node in _tasklets(graph) if not node.label.startswith("seen") and self.wants(graph)][:1]

    def apply(self, editor, match):
        editor.update_node(match, label="seen " + " ".join({"left", "right"}))


class ReadsClock(Renames):
    def apply(self, editor, match):
        editor.update_node(match, label=f"seen {time.time_ns()}")


_SIDES = list({"left", "right"})


class OrderedOnImport(Relabel):
    def apply(self, editor, match):
        assert _SIDES[0] == "left"
        super().apply(editor, match)


class Never(Relabel):
    def wants(self, graph):
        return False


class Spins(Relabel):
    def apply(self, editor, match):
        while True:
            pass


class Dawdles(Relabel):
    def apply(self, editor, match):
        began = time.process_time()
        while time.process_time() - began < 0.2:
            sum(range(10_000))
        super().apply(editor, match)


class Dies(Relabel):
    def apply(self, editor, match):
        os._exit(7)


class LeftOperand(Relabel):
    """Takes the first incoming edge for the left operand."""

    def apply(self, editor, match):
        if len(match.inputs) == 2:
            left = match.state.in_edges(match)[0]  # The line that reads the graph.
            if left.dst_conn != match.inputs[0]:
                editor.update_node(match, code=parse_code("\n".join(f"{name} = 0" for name in match.outputs)))
        super().apply(editor, match)


class NamesFirstOperand(Renames):
    """Correct in every presentation, but its output differs."""

    def apply(self, editor, match):
        editor.update_node(match, label=f"seen {match.state.in_edges(match)[0].dst_conn}")


class NegatesResult(Relabel):
    def apply(self, editor, match):
        negations = "\n".join(f"{name} = -{name}" for name in match.outputs)
        editor.update_node(match, code=match.code + parse_code(negations))
        super().apply(editor, match)


class WrongWhenWarm(NegatesResult):
    """Is right only the first time that it applies in a process."""

    has_applied = False

    def apply(self, editor, match):
        (NegatesResult if WrongWhenWarm.has_applied else Relabel).apply(self, editor, match)
        WrongWhenWarm.has_applied = True
