# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Small seeded models, and sessions that prove where they ran."""

from contextlib import contextmanager

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_ane as ep
from onnx import helper, numpy_helper


class Builder:
    """`builder.Relu(x)` adds a node and gives its result's name. An array becomes a constant."""

    def __init__(self, seed=0, opset=17):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.inputs, self.constants = [], [], []

    def input(self, name, shape, dtype=np.float32):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def weights(self, *shape, fan=None):
        fan = fan or (shape[0] if len(shape) == 2 else np.prod(shape[1:]))
        return (self.random.standard_normal(shape) / np.sqrt(fan)).astype(np.float32)

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*inputs, name=None, **attributes):
            name = name or f"{operator}{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, list(map(self.name, inputs)), [name],
                                               name=name, **attributes))
            return name
        return add

    def file(self, *outputs):
        graph = helper.make_graph(self.nodes, "test", self.inputs,
                                  list(map(helper.make_empty_tensor_value_info, outputs)),
                                  self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[
            helper.make_opsetid("", self.opset)]).SerializeToString()


def cnn(shape=(1, 3, 16, 16), seed=0):
    b = Builder(seed)
    x = b.Relu(b.Conv(b.input("x", shape), b.weights(16, 3, 3, 3), b.weights(16), pads=[1] * 4))
    x = b.Add(x, b.Conv(x, b.weights(16, 16, 3, 3), pads=[1] * 4))
    x = b.Flatten(b.GlobalAveragePool(b.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])))
    return b.file(b.Gemm(x, b.weights(16, 10), b.weights(10)))


def linear(shape=(4, 32), scale=1.0):
    b = Builder()
    return b.file(b.MatMul(b.input("x", shape), b.weights(32, 16) * np.float32(scale)))


def interrupted(shape=(4, 32)):
    """An operator that the engine lacks lies between two layers, and a path goes round it."""
    b = Builder()
    x = b.Relu(b.MatMul(b.input("x", shape), b.weights(32, 32), name="first"))
    y = b.MatMul(b.Atan(x, name="odd"), b.weights(32, 32), name="second")
    return b.file(b.Sub(x, y, name="last"))


def attend(b, x, mask):
    """Two heads over 32 channels, with the shape arithmetic that exporters write."""
    shape = b.Shape(x)
    leading = [b.Unsqueeze(b.Gather(shape, axis), [0]) for axis in (0, 1)]

    def heads(order):
        return b.Transpose(b.Reshape(b.MatMul(x, b.weights(32, 32)),
                                     b.Concat(*leading, [2, 16], axis=0)), perm=order)

    scores = b.Div(b.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 4.0)
    mixed = b.MatMul(b.Softmax(b.Add(scores, mask), axis=-1), heads([0, 2, 1, 3]))
    return b.Reshape(b.Transpose(mixed, perm=[0, 2, 1, 3]), b.Concat(*leading, [32], axis=0))


def encoder():
    """A text encoder in little: tokens and a mask of integers, at any batch and length."""
    b = Builder()
    ids, mask = (b.input(name, ["batch", "length"], np.int64) for name in ("ids", "mask"))
    length = b.Unsqueeze(b.Gather(b.Shape(ids), 1), [0])
    places = b.Gather(b.weights(512, 32, fan=1), b.Slice(np.arange(512)[None], [0], length, [1]))
    x = b.Add(b.Gather(b.weights(100, 32, fan=1), ids, name="embedding"), places)
    hidden = b.Mul(b.Sub(1.0, b.Cast(b.Unsqueeze(mask, [1, 2]), to=1)), -3.4e38)
    for _ in range(2):
        x = b.LayerNormalization(b.Add(x, attend(b, x, hidden)), np.ones(32, np.float32))
    return b.file(x)


def noise(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def session(model, whole=False, **options):
    """Python's own rerun on the CPU is off. With `whole`, so is every other use of the CPU."""
    settings = ep.session_options(**{"min_multiply_adds": 0, **options})
    settings.intra_op_num_threads = 1
    if whole:
        settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return ort.InferenceSession(model, settings, enable_fallback=False)


def places(model, **options):
    return {place.node: place for place in ep.explain(model, {"min_multiply_adds": 0, **options})}


def on_cpu(model, **inputs):
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = 1
    return ort.InferenceSession(model, settings, ["CPUExecutionProvider"]).run(None, inputs)


@contextmanager
def counting(engine_runs, cpu_runs=0, **others):
    """The block must add just this to the provider's totals."""
    before = ep.statistics()
    yield
    wanted = {"engine_runs": engine_runs, "cpu_runs": cpu_runs, **others}
    assert {name: getattr(ep.statistics(), name) - getattr(before, name)
            for name in wanted} == wanted


def assert_close(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.linalg.norm(np.float64(ours) - theirs) <= 0.01 * np.linalg.norm(
            np.float64(theirs))


def check(running, model, runs=1, **inputs):
    """The engine runs so many groups, and the answer is the CPU's."""
    with counting(runs):
        assert_close(running.run(None, inputs), on_cpu(model, **inputs))
