# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""ONNX Runtime's answer for a small graph, and how far the engine may be from it.

The graph runs a node at a time in float32. It then runs several times more, with each node's
result moved by as much as float16 or a table may move it. An element's tolerance is the furthest
that it went, plus the root mean square of how far its tensor's elements went. So a graph of views
must be exact, and an error is allowed only to grow where the graph itself magnifies it.
"""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

# Half a unit in float16's last place.
ROUNDING = 2.0**-11
# The accumulator's last place.
SMALLEST = 2.0**-16
TABLE = 0.003
# A product with one of these may be SiLU, HardSwish or GELU, and then be one table with this error.
GATES = {"Sigmoid": 2 * TABLE, "HardSigmoid": TABLE / 2, "Erf": TABLE}
TRIALS = 8

EXACT = {"Abs", "Cast", "Concat", "Dropout", "Flatten", "Gather", "GlobalMaxPool", "Identity",
         "MaxPool", "Neg", "ReduceMax", "Relu", "Reshape", "Slice", "Split", "Squeeze", "Transpose",
         "Unsqueeze"}
# Tables whose error is a fixed amount, and those whose error is a share of the result.
CURVES = {"Erf", "Gelu", "HardSwish", "Sigmoid", "Swish", "Tanh"}
POWERS = {"Attention", "Div", "Exp", "LayerNormalization", "Pow", "RMSNormalization", "Reciprocal",
          "Softmax", "Sqrt"}
# The result may be much smaller than the terms that were rounded.
SUMS = {"Add", "AveragePool", "BatchNormalization", "GlobalAveragePool", "ReduceMean", "ReduceSum",
        "Sub", "Sum"}
PRODUCTS = {"Attention", "Conv", "Gemm", "LayerNormalization", "MatMul", "Resize", "Upsample"}

onnxruntime.set_default_logger_severity(4)


def rms(values):
    ordinary = np.asarray(values, np.float64)
    # A mask's values are never part of a result.
    ordinary = ordinary[np.abs(ordinary) < 5e3]
    return float(np.sqrt(np.mean(ordinary**2))) if ordinary.size else 0.0


def lost(values):
    """What rounding to float16 takes from each value."""
    with np.errstate(invalid="ignore", over="ignore"):
        change = values.astype(np.float16).astype(np.float64) - values
    return np.nan_to_num(np.abs(change), posinf=0)


def describe(name, values):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype),
                                         values.shape)


def make_model(nodes, inputs, outputs, constants, opset):
    opsets = [helper.make_opsetid("", opset)]
    graph = helper.make_graph(nodes, "graph", inputs, outputs,
                              [numpy_helper.from_array(v, name) for name, v in constants.items()])
    return helper.make_model(graph, opset_imports=opsets,
                             ir_version=max(4, helper.find_min_ir_version_for(opsets)))


class Step:
    """One node in a session of its own."""

    def __init__(self, node, values, opset):
        self.node = node
        self.table_error = TABLE * (node.op_type in CURVES)
        self.inputs = list(dict.fromkeys(filter(None, node.input)))
        self.outputs = list(filter(None, node.output))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        model = make_model([node], [describe(name, values[name]) for name in self.inputs],
                           [onnx.ValueInfoProto(name=name) for name in self.outputs], {}, opset)
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, values):
        results = self._session.run(None, {name: values[name] for name in self.inputs})
        return dict(zip(self.outputs, results))

    def bound(self, result, values):
        """How far the engine may move this node's result, given the same inputs."""
        op = self.node.op_type
        if op == "QuantizeLinear":
            return 1
        if op in EXACT or result.dtype.kind != "f":
            return 0
        size = np.abs(result.astype(np.float64))
        if op in SUMS:
            size = size + max(rms(values[name]) for name in self.inputs
                              if values[name].dtype.kind == "f")
        elif op in PRODUCTS:
            size = size + rms(result)
        return SMALLEST + size * (2 * ROUNDING + TABLE * (op in POWERS)) + self.table_error


def moved(values, amount):
    """`values` plus `amount`, within their type."""
    if values.dtype.kind == "b" or not np.any(amount):
        return values
    limits = (np.finfo if values.dtype.kind == "f" else np.iinfo)(values.dtype)
    result = values.astype(np.float64) + np.where(np.isfinite(values), amount, 0)
    return np.asarray(np.clip(result, limits.min, limits.max), values.dtype)


class Reference:
    def __init__(self, model, inputs):
        self._inputs = inputs
        self.values = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer} | inputs
        # Only what depends on an input's values is computed by the engine.
        self.live = set(inputs)
        self._steps = []
        for node in model.graph.node:
            step = Step(node, self.values, model.opset_import[0].version)
            self.values |= step.run(self.values)
            if node.op_type != "Shape" and self.live & set(step.inputs):
                self.live.update(step.outputs)
                self._steps.append(step)
        self._find_gates()
        self._trials = [self._trial(number) for number in range(TRIALS)]

    def _find_gates(self):
        gates = {}
        for step in self._steps:
            op, live = step.node.op_type, [name for name in step.inputs if name in self.live]
            error = max(gates.get(name, 0) for name in live)
            if op in GATES or (op in ("Add", "Mul") and len(live) == 1):
                gates[step.outputs[0]] = GATES.get(op, error)
            elif op == "Mul":
                step.table_error = error

    def _trial(self, number):
        random = np.random.default_rng(number)

        def signs(shape):
            # A table errs to one side over a range of inputs, so that its errors may add up.
            return (1, -1)[number] if number < 2 else random.integers(0, 2, shape) * 2 - 1

        values = dict(self.values)
        for name, given in self._inputs.items():
            values[name] = moved(given, lost(given) * signs(given.shape))
        for step in self._steps:
            for name, result in step.run(values).items():
                values[name] = moved(result, step.bound(result, values) * signs(result.shape))
        return values

    def tolerance(self, name):
        exact = self.values[name].astype(np.float64)
        with np.errstate(invalid="ignore"):
            moves = np.nan_to_num([np.abs(trial[name] - exact) for trial in self._trials])
        return moves.max(0) + rms(moves) + lost(exact)

    def difference(self, name, got, expected=None):
        """How the engine's values for a tensor are wrong, if they are."""
        expected = self.values[name] if expected is None else expected
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return f"{name} is {got.dtype} {got.shape}, not {expected.dtype} {expected.shape}"
        tolerance = self.tolerance(name)
        with np.errstate(invalid="ignore"):
            excess = np.abs(got.astype(np.float64) - expected) - tolerance
        wrong = ~((excess <= 0) | (got == expected))
        if not wrong.any():
            return None
        at = np.unravel_index(np.argmax(np.where(wrong, excess, -1)), got.shape)
        return (f"{wrong.sum()} of the {got.size} values of {name} are wrong; at "
                f"{list(map(int, at))} is {got[at]:.5g}, not {expected[at]:.5g} "
                f"within {tolerance[at]:.2g}")
