# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""nodes.py [PATTERN]: ONNX's node tests, with every node claimed that can be, however small.

Each case runs as published, and again with all inputs but the first made constants, since the
compiler needs that of most parameters.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_ane as ep
from onnx import numpy_helper

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# Of a tensor's largest finite value. A few roundings to float16 stay within it.
TOLERANCE = 0.01


def read(file, value):
    kind, convert = {"tensor_type": (onnx.TensorProto, numpy_helper.to_array),
                     "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
                     "optional_type": (onnx.OptionalProto, numpy_helper.to_optional)}[
                         value.type.WhichOneof("value")]
    return convert(kind.FromString(file.read_bytes()))


def agrees(got, expected, steps=0):
    if isinstance(expected, list):
        return len(got) == len(expected) and all(
            agrees(*pair, steps) for pair in zip(got, expected))
    if not isinstance(expected, np.ndarray):
        return got == expected
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype in (np.uint8, np.int8):
        return np.abs(got.astype(int) - expected).max(initial=0) <= steps
    if expected.dtype.kind != "f":
        return np.array_equal(got, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(got, expected, rtol=0, atol=TOLERANCE * float(largest), equal_nan=True)


def run(model, inputs, options):
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options,
                                enable_fallback=False).run(None, inputs)


def forms(model, inputs):
    yield "published", model, inputs
    rest = list(inputs)[1:]
    tensors = all(isinstance(inputs[name], np.ndarray) for name in rest)
    if rest and tensors and model.ir_version >= 4:
        model.graph.initializer.extend(numpy_helper.from_array(inputs[name], name) for name in rest)
        del model.graph.input[1:]
        yield "constant", model, {name: inputs[name] for name in inputs if name not in rest}


def verdict(model, inputs, expected):
    try:
        if not agrees(run(model, inputs, ort.SessionOptions()), expected):
            return "fail on the CPU alone"
    except Exception:
        return "fail on the CPU alone"
    # Float16's rounding may tip a value that lies half-way between two integers.
    steps = int(any(node.op_type == "QuantizeLinear" for node in model.graph.node))
    before = ep.statistics()
    try:
        got = run(model, inputs, ep.session_options(min_multiply_adds=0))
        if not agrees(got, expected, steps):
            return "WRONG"
    except Exception as error:
        print(error)
        return "WRONG"
    after = ep.statistics()
    return ("right by a rerun on the CPU" if after.cpu_runs > before.cpu_runs else
            "right on the engine" if after.engine_runs > before.engine_runs else "not claimed")


def main():
    ort.set_default_logger_severity(4)
    totals = {"published": Counter(), "constant": Counter()}
    for case in sorted(CASES.glob(sys.argv[1] if sys.argv[1:] else "test_*")):
        model, data = onnx.load(case / "model.onnx"), case / "test_data_set_0"
        inputs = {value.name: read(data / f"input_{i}.pb", value)
                  for i, value in enumerate(model.graph.input)}
        expected = [read(data / f"output_{i}.pb", value)
                    for i, value in enumerate(model.graph.output)]
        for form, variant, feed in forms(model, inputs):
            totals[form][result := verdict(variant, feed, expected)] += 1
            if result == "WRONG":
                print(f"{case.name} ({form}) is wrong", flush=True)

    holds = all(counts["right on the engine"] and not counts["WRONG"] for counts in totals.values())
    for form, counts in totals.items():
        print(f"{'nodes, ' + form:17} {'holds' if holds else 'FAILS'}  of {counts.total()}:",
              "; ".join(f"{count} {name}" for name, count in counts.most_common()))
    return not holds


if __name__ == "__main__":
    sys.exit(main())
