"""A target for an IR of your own. Try `anyorder fuzz --target examples/expressions.py:Expressions --time 10`."""

OPERATORS = {"add": lambda a, b: a + b, "sub": lambda a, b: a - b, "mul": lambda a, b: a * b}


def share_equal_nodes(nodes):
    """The pass under test. Its bug: of two equal nodes it keeps the first, even if only the second is an output."""
    seen, alias, kept = {}, {}, []
    for name, operator, *operands in nodes:
        value = (operator, *(alias.get(each, each) for each in operands))
        alias[name] = seen.setdefault(value, name)
        if alias[name] == name:
            kept.append((name, *value))
    return kept


class Expressions:
    """A program is a list of nodes such as ("t1", "add", "x", "t0"). It takes x and y, and gives `out`."""

    suffix = ".expr"

    def passes(self):
        return {"share_equal_nodes": share_equal_nodes}

    def parse(self, text):
        return [tuple(line.split()) for line in text.splitlines() if line.strip()]

    def print(self, nodes):
        return "".join(" ".join(node) + "\n" for node in nodes)

    def present(self, nodes, arrange):
        return arrange("nodes", nodes, label=lambda node: node[0], needs=lambda node: node[2:])

    def run(self, nodes, rng):
        values = {"x": rng.randint(-9, 9), "y": rng.randint(-9, 9)}
        for name, operator, left, right in nodes:
            values[name] = OPERATORS[operator](values[left], values[right])
        return values["out"]

    def generate(self, rng):
        nodes, known = [], ["x", "y"]
        for name in [*(f"t{number}" for number in range(rng.randint(2, 6))), "out"]:
            nodes.append((name, rng.choice(list(OPERATORS)), rng.choice(known), rng.choice(known)))
            known.append(name)
        return nodes

    def smaller(self, nodes):
        for gone, *_ in nodes:
            yield [tuple("x" if word == gone else word for word in node) for node in nodes if node[0] != gone]

    def picture(self, nodes):
        labels = {"x": "x", "y": "y", **{name: f"{name} = {operator}" for name, operator, *_ in nodes}}
        return labels, [(operand, node[0]) for node in nodes for operand in node[2:]]
