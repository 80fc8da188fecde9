# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What needs ONNX Runtime's own headers: abi.h agrees with them, and a C program works."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_ane as ep
from graphs import assert_close, linear, noise, on_cpu

HERE = Path(__file__).parent
# With the headers of version 23 only the other tests prove these, each of which uses them all.
SINCE_24 = {"CreateHardwareDevice", "ReleaseHardwareDevice", "TensorTypeAndShape_HasShape",
            "GetTensorElementTypeAndShapeDataReference"}


def assertions(ours):
    """C++ that reads our declarations with the real types' names."""
    for table, slot, name, signature in re.findall(
            r"^ANE_ORT_CALL\((\w+),\s+(\d+),\s+(\w+),\s+(.*?)\);", ours, re.M | re.S):
        yield f"""#if ORT_API_VERSION >= {24 if name in SINCE_24 else 23}
            static_assert(offsetof({table}, {name}) == {slot} * sizeof(void *));
            static_assert(std::is_convertible_v<decltype({table}::{name}),
                                                std::add_pointer_t<{signature}>>);
            #endif"""
    for name, body in re.findall(r"^enum (\w+) : uint32_t {(.*?)}", ours, re.M | re.S):
        yield f"static_assert(sizeof({name}) == 4);"
        yield from (f"static_assert({key} == {value});"
                    for key, value in re.findall(r"(\w+) = (\d+)", body))
    for name, body in re.findall(r"^struct (Ort\w+) {(.*?)^};", ours, re.M | re.S):
        yield f"struct Our{name} {{{body}}}; static_assert(sizeof(Our{name}) >= sizeof({name}));"
        for member in re.findall(r"\(\*(\w+)\)", body) + re.findall(r"(?:_t|bool) (\w+);", body):
            yield f"""static_assert(offsetof({name}, {member}) == offsetof(Our{name}, {member}));
                static_assert(std::is_convertible_v<decltype({name}::{member}),
                                                    decltype(Our{name}::{member})>);"""


def test_our_declarations_are_onnx_runtimes(headers):
    ours = (HERE.parent / "abi.h").read_text()
    source = "\n".join(["#include <cstddef>", "#include <type_traits>",
                        "#include <onnxruntime_c_api.h>", *assertions(ours)])
    assert source.count("sizeof(void *)") == ours.count("\nANE_ORT_CALL") > 50
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", f"-I{headers}", "-xc++", "-"],
                   input=source, text=True, check=True)


def test_a_c_program_gets_answers_and_errors(headers, tmp_path):
    library, = Path(ort.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    subprocess.run(["cc", "-Wall", "-Werror", f"-I{headers}", HERE / "client.c", library,
                    f"-Wl,-rpath,{tmp_path}", "-o", tmp_path / "client"], check=True)
    (tmp_path / "model.onnx").write_bytes(linear())

    def client(*inputs):
        return subprocess.run(["./client", ep.get_library_path(), "model.onnx", "MatMul0"],
                              cwd=tmp_path, input=b"".join(inputs), capture_output=True,
                              check=False)

    inputs = [noise(4, 32, seed=seed) for seed in range(2)]
    result = client(*inputs)
    assert result.returncode == 0, result.stderr
    assert_close(np.frombuffer(result.stdout, np.float32).reshape(2, 4, 16),
                 [on_cpu(linear(), x=x)[0] for x in inputs])

    result = client(inputs[0], inputs[1] * 1e6)
    assert (result.returncode, len(result.stdout)) == (1, 4 * 16 * 4)
    assert b"float16" in result.stderr
