"""A small library with an IR and one pass. It knows nothing of anyorder."""

from dataclasses import dataclass


@dataclass
class Gate:
    name: str
    kind: str  # "and", "or" or "xor".
    inputs: list[str]


class Circuit:
    """It takes a, b and c, and gives `out`."""

    def __init__(self, text):
        rows = (line.split() for line in text.splitlines() if line.strip())
        self.storage = [Gate(name, kind, inputs) for name, kind, *inputs in rows]

    def gates(self):
        yield from self.storage

    def evaluate(self, **values):
        for gate in self.gates():
            left, right = (values[name] for name in gate.inputs)
            values[gate.name] = {"and": left & right, "or": left | right, "xor": left ^ right}[gate.kind]
        return values["out"]


def share_gates(circuit):
    """Its bug: of two equal gates it keeps the first, even if the second is `out`."""
    first, alias = {}, {}
    for gate in circuit.gates():
        gate.inputs = [alias.get(name, name) for name in gate.inputs]
        alias[gate.name] = first.setdefault((gate.kind, *gate.inputs), gate.name)
    circuit.storage = [gate for gate in circuit.storage if alias[gate.name] == gate.name]
