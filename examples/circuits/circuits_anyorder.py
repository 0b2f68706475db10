"""The plug-in: one class gives `circuits` to `anyorder fuzz`, `anyorder record` and `--vary graphs`."""

import circuits


class Circuits:
    suffix = ".circuit"
    accessors = ((circuits.Circuit, "gates"),)

    def passes(self):
        return {"share_gates": circuits.share_gates}

    def graph_of(self, value):
        return value if isinstance(value, circuits.Circuit) and hasattr(value, "storage") else None

    def parse(self, text):
        return circuits.Circuit(text)

    def print(self, circuit):
        return "".join(f"{gate.name} {gate.kind} {' '.join(gate.inputs)}\n" for gate in circuit.storage)

    def present(self, circuit, arrange):
        gates = arrange("gates", circuit.storage, label=lambda gate: gate.name, needs=lambda gate: gate.inputs)
        circuit.storage = [*gates]

    def run(self, circuit, rng):
        return circuit.evaluate(**{name: rng.getrandbits(16) for name in "abc"})

    def generate(self, rng):
        lines, known = [], ["a", "b", "c"]
        for name in [*(f"t{number}" for number in range(rng.randint(2, 5))), "out"]:
            lines.append(" ".join([name, rng.choice(["and", "or", "xor"]), *rng.sample(known, 2)]))
            known.append(name)
        return circuits.Circuit("\n".join(lines))

    def smaller(self, circuit):
        lines = self.print(circuit).splitlines()
        for gone in lines:
            yield circuits.Circuit("\n".join(line for line in lines if line != gone))
