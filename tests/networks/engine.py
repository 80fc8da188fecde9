# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The compiler and the simulator, through anectl, so that a crash fails only its own case."""

import subprocess
from dataclasses import dataclass

import numpy as np
import onnx

from anerig.paths import ANECTL

FAMILIES = ("m1", "m2")
SECONDS = 1200


@dataclass
class Failure(Exception):
    # "refused" if the compiler said why it can't, and otherwise "wrong".
    kind: str
    message: str


def anectl(*arguments):
    try:
        run = subprocess.run([ANECTL, *arguments], capture_output=True, text=True, timeout=SECONDS,
                             errors="replace", check=False)
    except subprocess.TimeoutExpired:
        raise Failure("wrong", f"anectl {arguments[0]} did not end") from None
    if run.returncode:
        refused = (arguments[0], run.returncode) == ("compile", 1)
        raise Failure("refused" if refused else "wrong",
                      run.stderr.strip() or f"anectl ended with status {run.returncode}")
    return run.stdout


def shape_options(shapes):
    return [f"--shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]


def compile_file(source, target, family, shapes):
    anectl("compile", source, "-o", target, "--target", family, *shape_options(shapes))
    return target


def simulate(compiled, inputs, outputs):
    """The values of the outputs of these names. The files stay beside the model."""
    arguments = []
    for name, values in inputs.items():
        np.save(file := compiled.with_name(f"in-{name}.npy"), values)
        arguments += ["-i", f"{name}={file}"]
    files = {name: compiled.with_name(f"{compiled.stem}-{name}.npy") for name in outputs}
    anectl("run", "--sim", compiled, *arguments, *(f"-o{n}={file}" for n, file in files.items()))
    return {name: np.load(file) for name, file in files.items()}


def check(model, inputs, reference, family, folder, expected=None, external=False):
    """Compile and simulate a small model. Returns a Failure or None."""
    saved = onnx.ModelProto()
    saved.CopyFrom(model)
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(saved, folder / "model.onnx", save_as_external_data=external, location="weights",
              size_threshold=100)
    shapes = {port.name: inputs[port.name].shape for port in model.graph.input
              if any(axis.dim_param for axis in port.type.tensor_type.shape.dim)}
    try:
        compiled = compile_file(folder / "model.onnx", folder / f"{family}.anem", family, shapes)
        results = simulate(compiled, inputs, [port.name for port in model.graph.output])
    except Failure as failure:
        failure.message = failure.message.replace(f"{folder}/", "")
        return failure
    for name, got in results.items():
        if problem := reference.difference(name, got, expected and expected[name]):
            return Failure("wrong", problem)
    return None
