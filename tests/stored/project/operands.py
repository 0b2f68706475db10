import networkx as nx


def left_operand(graph, node):
    return next(graph.predecessors(node))


def run():
    return left_operand(nx.DiGraph([("x", "sub"), ("y", "sub")]), "sub")
