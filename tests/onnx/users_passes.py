"""Functions from ModelProto to ModelProto, as a user would write them."""

import onnx


def unchanged(model):
    return model


def renamed_and_sorted(model):
    """Gives each inner value of the main graph a new name, and lists its nodes with the latest ready one first."""
    graph = model.graph
    ends = {value.name for value in (*graph.input, *graph.output)}
    inner = [*(name for node in graph.node for name in node.output), *(tensor.name for tensor in graph.initializer)]
    names = {name: f"renamed_{name}" for name in inner if name and name not in ends}

    def rename(body):
        for value in (*body.initializer, *body.value_info, *body.output):
            value.name = names.get(value.name, value.name)
        for node in body.node:
            for side in (node.input, node.output):
                side[:] = [names.get(name, name) for name in side]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    rename(attribute.g)

    def reads(node):
        bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        return {*node.input}.union(*(reads(each) for body in bodies for each in body.node))

    rename(graph)
    waiting, listed = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node], []
    while waiting:
        missing = {name for node in waiting for name in node.output if name}
        listed.append(waiting.pop(max(at for at, node in enumerate(waiting) if not reads(node) & missing)))
    del graph.node[:]
    graph.node.extend(listed)
    return model


def drop_relu_of_relu(model):
    """Wrong: it takes the node listed just before a Relu for the one that feeds it."""
    previous = None
    for node in model.graph.node:
        if previous == node.op_type == "Relu":
            node.op_type = "Identity"
        previous = node.op_type
    return model


def abort_on_tanh(model):
    import os

    if any(node.op_type == "Tanh" for node in model.graph.node):
        os.abort()
    return renamed_and_sorted(model)


def with_its_verdict(model):
    return model, True


def refuse_packed_tensors(model):
    if any(tensor.raw_data for tensor in model.graph.initializer):
        raise ValueError("packed")


def hoard_memory(model):
    return bytes(1 << 60)


def fuse_neighbouring_negations(model):
    """Right, but it only sees a Neg of a Neg where the two are listed one after the other."""
    for first, second in zip(model.graph.node, model.graph.node[1:], strict=False):
        if first.op_type == second.op_type == "Neg" and second.input[0] == first.output[0]:
            second.op_type, second.input[0] = "Identity", first.input[0]
    model.graph.node[0].name = "first"


def transpose_weights(model):
    for each in model.graph.initializer:
        each.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(each).T.copy(), each.name))


def add_fatal_node(model):
    """The output is valid, but onnxruntime dies of a frame length of zero."""
    fatal = onnx.parser.parse_graph("""g () => (float[] s) <float[1,8,1] v = {1,2,3,4,5,6,7,8}, int64 n = {4}> {
        length = Sub(n, n)  s = STFT(v, n, "", length) }""")
    model.graph.initializer.extend(fatal.initializer)
    model.graph.node.extend(fatal.node)
