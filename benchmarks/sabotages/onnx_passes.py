"""Passes that are wrong wherever they change a model. Each works in place, and leaves a model alone if it cannot."""

import functools
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

_SIGNED = ("FLOAT", "DOUBLE", "FLOAT16", "INT8", "INT32", "INT64")


def _weights(model):
    return {tensor.name: tensor for tensor in model.graph.initializer}


def _axis_of(node, default):
    return next((each.i for each in node.attribute if each.name == "axis"), default)


def _rename(nodes, side, old, new):
    for node in nodes:
        names = getattr(node, side)
        names[:] = [new if name == old else name for name in names]
        for attribute in node.attribute if side == "input" else ():
            _rename(attribute.g.node, side, old, new)


def negate_output(model):
    made = {name for node in model.graph.node for name in node.output}
    for value in model.graph.output:
        if value.name in made and onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type) in _SIGNED:
            for side in ("input", "output"):
                _rename(model.graph.node, side, value.name, "before negation")
            model.graph.node.append(helper.make_node("Neg", ["before negation"], [value.name]))
            return


def swap_subtraction(model):
    subtractions = [node for node in model.graph.node if node.op_type == "Sub" and node.input[0] != node.input[1]]
    for node in subtractions[-1:]:
        node.input.reverse()


def drop_activation(model):
    """ONNX has no store, so the nearest thing is to lose the effect of one node."""
    for node in [node for node in model.graph.node if node.op_type in ("Relu", "Sigmoid", "Tanh", "Neg", "Abs")][-1:]:
        node.op_type = "Identity"


def ignore_mask(model):
    """Reads ones in place of a mask, or the greatest length in place of each sequence's own."""
    graph = model.graph
    for value in graph.input:
        if value.name in ("attention_mask", "keep"):
            one = helper.make_tensor("", value.type.tensor_type.elem_type, [1], [1])
            added = [helper.make_node("ConstantOfShape", ["mask shape"], ["no mask"], value=one)]
        elif value.name == "input_lengths":
            longest = helper.make_tensor("", onnx.TensorProto.INT64, [1], [1 << 20])
            added = [helper.make_node("ConstantOfShape", ["mask shape"], ["no mask"], value=longest)]
        else:
            continue
        _rename(graph.node, "input", value.name, "no mask")
        for node in reversed([helper.make_node("Shape", [value.name], ["mask shape"]), *added]):
            graph.node.insert(0, node)


def bake_batch_size(model):
    """Reshapes the first input to a batch of one, as a trace does with the size that it saw."""
    value = model.graph.input[0]
    dims = value.type.tensor_type.shape.dim
    if dims and not dims[0].dim_value:
        _rename(model.graph.node, "input", value.name, "baked")
        model.graph.initializer.append(numpy_helper.from_array(np.array([1] + [0] * (len(dims) - 1)), "baked shape"))
        model.graph.node.insert(0, helper.make_node("Reshape", [value.name, "baked shape"], ["baked"]))


def swap_weights(model):
    """The last two matrices or kernels of one shape change places."""
    weights, last_of_shape = _weights(model), {}
    read = [name for node in model.graph.node for name in node.input if name in weights]
    for name in dict.fromkeys(reversed(read)):
        tensor = weights[name]
        if len(tensor.dims) >= 2 and np.prod(tensor.dims) > 16:
            other = last_of_shape.setdefault((tensor.data_type, *tensor.dims), tensor)
            if other.name != name:
                tensor.name, other.name = other.name, tensor.name
                return


def drop_bias(model):
    """The last bias becomes zeros."""
    weights = _weights(model)
    for node in reversed(model.graph.node):
        for name in {"Add": node.input, "Conv": node.input[2:], "Gemm": node.input[2:]}.get(node.op_type, ()):
            if name in weights and len(weights[name].dims) == 1 and weights[name].dims[0] > 1:
                weights[name].CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights[name]) * 0, name))
                return


def wrong_axis(model):
    """The first Softmax runs over the axis before its own."""
    for node in [node for node in model.graph.node if node.op_type == "Softmax"][:1]:
        axis = _axis_of(node, -1) - 1
        del node.attribute[:]
        node.attribute.append(helper.make_attribute("axis", axis))


def harmless(model):
    """Reads the first input through an Identity."""
    for value in [each for each in model.graph.input if each.name not in _weights(model)][:1]:
        _rename(model.graph.node, "input", value.name, "copy of an input")
        model.graph.node.insert(0, helper.make_node("Identity", [value.name], ["copy of an input"]))


def _session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _fresh_inputs(model, rng):
    """The generator names a free dimension after its size, as in N3."""
    inputs = {}
    for value in (each for each in model.graph.input if each.name not in _weights(model)):
        tensor = value.type.tensor_type
        sizes = [dim.dim_param[1:] if len(dim.dim_param) == 2 else "2" for dim in tensor.shape.dim]
        shape = [dim.dim_value or int(size) for dim, size in zip(tensor.shape.dim, sizes, strict=True)]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        numbers = rng.normal(0, 2, shape) if dtype.kind == "f" else rng.integers(0, rng.choice([2, 6]), shape)
        inputs[value.name] = np.asarray(numbers).astype(dtype)
    return inputs


def _raise_if_changed(sabotage, model):
    before, rng = _session(model), np.random.default_rng(9)
    sabotage(model)
    after = _session(model)
    for _ in range(8 if len(model.graph.node) < 60 else 1):
        inputs = _fresh_inputs(model, rng)
        try:
            expected = before.run(None, inputs)
        except Exception:
            continue
        for got, wanted in zip(after.run(None, inputs), expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


_SABOTAGES = (
    negate_output,
    swap_subtraction,
    drop_activation,
    ignore_mask,
    bake_batch_size,
    swap_weights,
    drop_bias,
    wrong_axis,
)
EXACTLY = SimpleNamespace(**{each.__name__: functools.partial(_raise_if_changed, each) for each in _SABOTAGES})
"""Each raises if its sabotage changes any result on fresh inputs. It shares nothing with anyorder's oracle."""
