# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compiles and simulates ONNX's own tests of the promised operators. Prints KTAP."""

import argparse
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

import engine
from anerig import checkout, steps
from reference import Reference, make_model

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
LEAST_COMPILED = 0.85
# What comes before the reason in a line of a refusal.
NODE = re.compile(r".*node '[^']*' \(\w+\): ")
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)

# Every float input of these is given at run time. Of the others only the first is.
SEVERAL_OPERANDS = set("Add Attention Concat Div MatMul Max Min Mul Sub Sum".split())
OPERATORS = SEVERAL_OPERANDS | set("""
    Abs AveragePool BatchNormalization Cast Clip Conv Dropout Erf Exp Flatten Gather Gelu Gemm
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity LayerNormalization LeakyRelu
    MaxPool Neg PRelu Pad Pow RMSNormalization Reciprocal ReduceMax ReduceMean ReduceSum Relu
    Reshape Resize Sigmoid Slice Softmax Split Sqrt Squeeze Swish Tanh Transpose Unsqueeze
    Upsample""".split())


def applies(graph):
    """One node of a promised operator, from a float tensor of rank 1 to 4 to float tensors."""
    if len(graph.node) != 1 or graph.node[0].op_type not in OPERATORS:
        return False
    first = graph.input[0].type.tensor_type
    return (first.elem_type in FLOATS and 1 <= len(first.shape.dim) <= 4
            and all(port.type.tensor_type.elem_type in FLOATS for port in graph.output))


def cases(pattern):
    """Yields each test's name, model, inputs and expected outputs."""
    for folder in sorted(DATA.iterdir()):
        if not fnmatch(folder.name, f"*{pattern}*"):
            continue
        model = onnx.load(folder / "model.onnx")
        if not applies(graph := model.graph):
            continue
        given, expected = ({port.name: numpy_helper.to_array(onnx.load_tensor(
            folder / f"test_data_set_0/{role}_{index}.pb")) for index, port in enumerate(ports)}
            for role, ports in (("input", graph.input), ("output", graph.output)))
        several = graph.node[0].op_type in SEVERAL_OPERANDS
        ports = [port for port in graph.input[:None if several else 1]
                 if port.type.tensor_type.elem_type in FLOATS]
        inputs = {port.name: given.pop(port.name) for port in ports}
        model = make_model(graph.node, ports, graph.output, given, model.opset_import[0].version)
        yield folder.name, model, inputs, expected


class Unchecked:
    """Stands for the reference where ONNX Runtime can't run a test, with a plain tolerance."""

    @staticmethod
    def difference(name, got, expected):
        right = ((got.dtype, got.shape) == (expected.dtype, expected.shape)
                 and np.allclose(got, expected, rtol=0.002, atol=0.005))
        return None if right else f"{name} is wrong"


@dataclass
class Tally:
    tests: int = 0
    wrong: dict = field(default_factory=dict)
    refused: dict = field(default_factory=dict)

    @property
    def compiled(self):
        return 1 - len(self.refused) / self.tests

    def reasons(self):
        """How many tests were refused for each reason."""
        lines = (message.splitlines()[-1] for message in self.refused.values())
        return Counter("a tensor is empty" if line.endswith("is empty") else NODE.sub("", line)
                       for line in lines).most_common()


def run(families=engine.FAMILIES, pattern=""):
    """A Tally for each family."""
    tallies = {family: Tally() for family in families}
    with tempfile.TemporaryDirectory() as scratch:
        for name, model, inputs, expected in cases(pattern):
            try:
                reference = Reference(model, inputs)
            except Exception:  # ONNX Runtime's errors share no other base.
                reference = Unchecked
            for family, tally in tallies.items():
                tally.tests += 1
                if failure := engine.check(model, inputs, reference, family, Path(scratch),
                                           expected):
                    # The engine has no NaN, so such an input is turned away when it is given.
                    if "is NaN" in failure.message and any(np.isnan(values).any()
                                                           for values in inputs.values()):
                        failure = engine.Failure("refused", "an input is NaN")
                    getattr(tally, failure.kind)[name] = failure.message
    return tallies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only tests with this in their name")
    parser.add_argument("--family", choices=engine.FAMILIES, help="default: both")
    arguments = parser.parse_args()
    checkout.host("anectl")
    results = {}
    print("KTAP version 1")
    for family, tally in run([arguments.family] if arguments.family else engine.FAMILIES,
                             arguments.pattern).items():
        if not tally.tests:
            raise steps.RigError(f"no test matches {arguments.pattern!r}")
        for kind in ("refused", "wrong"):
            for name, message in getattr(tally, kind).items():
                print(f"# {family}: {name} is {kind}: {' '.join(message.split())}")
        results[f"{family}: none of {tally.tests} is wrong"] = not tally.wrong
        results[f"{family}: {tally.compiled:.1%} compile"] = tally.compiled >= LEAST_COMPILED
    print(f"1..{len(results)}")
    for number, (name, good) in enumerate(results.items(), 1):
        print(f"{'ok' if good else 'not ok'} {number} {name}")
    return int(not all(results.values()))


if __name__ == "__main__":
    steps.main(main)
