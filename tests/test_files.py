# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The files and the values that people have: each runs right, or is refused for what it is."""

import asyncio
import ctypes
import errno
import json
import pickle
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ane
import layouts
from support import A, B, M1, PREFIX, SHAPE, Case, program, values


def saved(name: str, data: bytes) -> Path:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data)
    return Path(name)


def through_libane(path: Path, inputs: list[NDArray[Any]], like: NDArray[Any]) -> NDArray[Any]:
    libane = ctypes.CDLL(str(next(PREFIX.glob("lib*/**/libane.so.1"))))
    init = libane["__ane_init"]
    init.restype = ctypes.c_void_p
    network = ctypes.c_void_p(init(bytes(path), 0))
    result = np.empty_like(like)
    statuses = [libane["__ane_tile_send"](network, array.ctypes, index)
                for index, array in enumerate(inputs)]
    statuses += [libane.ane_exec(network), libane["__ane_tile_read"](network, result.ctypes, 0)]
    libane["__ane_free"](network)
    assert not any(statuses), statuses
    return result


class Layouts(Case):
    def assertComputes(self, path: Path, inputs: list[NDArray[Any]], result: NDArray[Any]) -> None:
        """Through every interface, and after conversion too."""
        self.assertEqual(self.report("inspect", path)["warnings"], [])
        for index, array in enumerate(inputs):
            np.save(f"{index}.npy", array)
        converted = "converted.anec" if M1 else "converted.hwx"
        self.anectl("convert", path, converted)
        self.anectl("run", converted, "-o", "out.npy", "-i",
                    *(f"{index}.npy" for index in range(len(inputs))))
        self.assertSame(np.load("out.npy"), result)
        self.assertSame(ane.Device.open().load(path)(*inputs)[0], result)
        self.assertSame(through_libane(path, inputs, result), result)

    def test_weights_may_lie_in_segments_of_their_own(self) -> None:
        usual = ane.Device.open().load(program("matmul"))
        x = values(usual.inputs[0].shape, 3)
        expected, = usual(x)
        self.assertGreater(len(np.unique(expected)), 100)
        path = saved("p.hwx", layouts.with_weight_segments(program("matmul").read_bytes()))
        self.assertComputes(path, [x], expected)

    def test_a_short_segment_of_weights_is_refused(self) -> None:
        matmul = program("matmul").read_bytes()
        saved("short.hwx", layouts.with_weight_segments(matmul, cut=64))
        saved("cut.hwx", layouts.with_weight_segments(matmul)[:-1])
        self.assertSays(self.refusal("inspect", "short.hwx"), "damaged", "tile 9")
        self.assertSays(self.refusal("inspect", "cut.hwx"), "truncated", "__KERN_1")

    def test_an_m2_anec_runs_on_an_m2_only(self) -> None:
        path = saved("p.anec", layouts.m2_anec(program("add", "h14").read_bytes(), [4, 5, 6]))
        if M1:
            self.assertRaisesRegex(OSError, r"compiled for M2 \(H14\)", ane.Device.open().load,
                                   path)
        else:
            self.assertComputes(path, [A, B], A + B)

    def test_an_m2_anec_may_have_more_outputs_than_its_header_counts(self) -> None:
        hwx = program("two_outputs", "h14").read_bytes()
        report = self.report("inspect", saved("p.anec", layouts.m2_anec(hwx, [4, 5, 6, 9], 2)))
        self.assertEqual([tensor["tile"] for tensor in report["outputs"]], [5, 9])

    def test_a_hwx_tensor_may_hold_signed_bytes(self) -> None:
        hwx = bytearray(program("add").read_bytes())
        first = next(at for at in layouts.descriptors(hwx, 3) if hwx[at + 0x14] == 1)
        hwx[first + 0x24], hwx[first + 0x68] = 2, 1
        network = ane.Device.open().load(saved("p.hwx", hwx))
        tensor = next(tensor for tensor in network.inputs if tensor.info.dtype == "int8")
        tensor.write(A)
        self.assertEqual(tensor.array.dtype, np.int8)
        self.assertEqual(tensor.buffer.array[:64 * SHAPE[1]:64].tobytes(),
                         A.astype(np.int8).tobytes())
        self.assertRaisesRegex(ValueError, f"{tensor.name}.*-128 to 127", tensor.write, A + 200)

    if M1:
        def test_an_anec_tensor_may_hold_bytes(self) -> None:
            path = saved("p.anec", layouts.with_byte_input(program("mul.anec").read_bytes()))
            mask = np.arange(600).astype(np.uint8).reshape(1, 2, 3, 100)
            self.assertComputes(path, [A, B, mask], A * B)

            tensor = ane.Device.open().load(path).inputs[2]
            tensor.write(mask)
            self.assertEqual(tensor.buffer.array[:768].reshape(6, 128)[:, :100].tobytes(),
                             mask.tobytes())

        def test_bytes_take_only_whole_numbers_in_range(self) -> None:
            path = saved("p.anec", layouts.with_byte_input(program("mul.anec").read_bytes()))
            tensor = ane.Device.open().load(path).inputs[2]
            for value in 100.03, 1e-9, 255.05, 3001, -1, np.nan:
                self.assertRaisesRegex(ValueError, f"is {value}, but uint8 .* 0 to 255",
                                       tensor.write, np.full(tensor.shape, value))

        def open_with_bytes(self) -> tuple[ctypes.CDLL, ctypes.c_void_p]:
            path = saved("p.anec", layouts.with_byte_input(program("mul.anec").read_bytes()))
            old = ctypes.CDLL(str(PREFIX / "lib/libane_python.so"))
            old.pyane_init.restype = ctypes.c_void_p
            nn = ctypes.c_void_p(old.pyane_init(bytes(path), 0))
            self.addCleanup(old.pyane_free, nn)
            return old, nn

        @staticmethod
        def byte_rows(nn: ctypes.c_void_p) -> NDArray[np.uint8]:
            """Through ane_nn.chans[7].map."""
            address = ctypes.c_void_p.from_address(nn.value + 1720 + 7 * 32).value
            return np.ctypeslib.as_array((ctypes.c_uint8 * 128 * 6).from_address(address))[:, :100]

        def test_the_earlier_modules_halves_become_bytes(self) -> None:
            old, nn = self.open_with_bytes()
            mask = np.arange(600).astype(np.uint8).reshape(6, 100)
            halves = mask.astype(np.float16)
            self.assertEqual(old.pyane_send(nn, A.ctypes, B.ctypes, halves.ctypes), 0)
            self.assertSame(self.byte_rows(nn), mask)

        def test_a_failed_send_of_bytes_fails_the_run_until_they_are_replaced(self) -> None:
            old, nn = self.open_with_bytes()
            self.assertEqual(old.pyane_send(nn, A.ctypes, B.ctypes, None), -errno.EINVAL)
            self.assertEqual(old.pyane_exec(nn), -1)
            self.byte_rows(nn)[...] = 1
            self.assertEqual(old.pyane_exec(nn), 0)

        def test_rows_too_short_for_the_halves_that_a_task_reads_are_damage(self) -> None:
            anec = bytearray(program("relu.anec").read_bytes())
            layouts.describe(anec, 5, (1, 1, 1, 77), 128, 128)
            self.assertSays(self.refusal("inspect", saved("p.anec", anec)), "damaged")

        def test_a_result_may_be_interleaved(self) -> None:
            path = saved("p.anec", layouts.with_registers(program("mul.anec").read_bytes(),
                                                          {0x17818: 0x08002031, 0x1780c: 0x800}))
            self.assertComputes(path, [A, B], A * B)

            network = ane.Device.open().load(path)
            network(A, B)
            stored = network.outputs[0].buffer.array.view(np.float16).reshape(8, 0x400)
            self.assertSame(stored[:, :8].reshape(SHAPE), A * B)

        def test_sources_may_be_interleaved(self) -> None:
            path = saved("p.anec", layouts.with_registers(program("mul.anec").read_bytes(),
                                                          {0x13838: 0x04002031}))
            self.assertComputes(path, [A, B], A * B)

            tensor = ane.Device.open().load(path).inputs[0]
            tensor.write(A)
            stored = tensor.buffer.array[:0x400].view(np.float16).reshape(16, 32)
            self.assertSame(stored[:, :4].reshape(SHAPE), A)


class OtherFrameworks(Case):
    """Each file is called "model", so only its contents can tell."""

    def assertNamed(self, *words: str) -> None:
        with self.assertRaises(OSError) as caught:
            ane.Program.read("model")
        self.assertSays(str(caught.exception), *words)

    def test_onnx(self) -> None:
        saved("model", b"\x08\x08\x12\x07pytorch\x1a\x032.1\x3a\x80\x40" + bytes(0x2000))
        self.assertNamed("an ONNX model", "anectl compile")

    def test_pytorch(self) -> None:
        with zipfile.ZipFile("model", "w") as archive:
            archive.writestr("net/data/0", bytes(0x2000))
            archive.writestr("net/data.pkl", pickle.dumps({}))
        self.assertNamed("a PyTorch file", "torch.onnx.export")
        saved("model", pickle.dumps(0x1950a86a20f9469cfc6c, 2) + pickle.dumps(1001, 2))
        self.assertNamed("a PyTorch file", "torch.onnx.export")

    def test_safetensors(self) -> None:
        header = json.dumps({"w": {"dtype": "F16", "shape": [1], "data_offsets": [0, 2]}})
        saved("model", struct.pack("<Q", len(header)) + header.encode() + bytes(2))
        self.assertNamed("safetensors", "only weights")

    def test_a_core_ml_model(self) -> None:
        saved("model", b"\x08\x04\x12\x03\x0a\x01x\xa2\x1f\x02\x0a\x00")
        self.assertNamed("Core ML", ".mlmodel)", "ANECompiler")

    def test_a_core_ml_package(self) -> None:
        saved("model/Data/com.apple.CoreML/model.mlmodel", b"")
        self.assertNamed("Core ML", ".mlpackage", "ANECompiler")

    def test_a_compiled_core_ml_model(self) -> None:
        saved("model/coremldata.bin", b"")
        self.assertNamed("Core ML", ".mlmodelc", "ANECompiler")

    def test_a_git_lfs_pointer(self) -> None:
        saved("model", b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n"
              % (b"0" * 64))
        self.assertNamed("Git LFS pointer", "git lfs pull")


class Values(Case):
    REFUSED = [(np.int32, 30521, "30521, which float16 would change to 30528"),
               (">i2", -2049, "-2049"), (np.uint64, 2**64 - 1, "beyond"),
               (np.float32, 65520, "beyond"), (np.float64, -1e9, "beyond"),
               (np.float16, np.nan, "NaN"), (">f2", np.nan, "NaN"), (np.float32, np.nan, "NaN"),
               (np.float64, np.nan, "NaN")]

    @staticmethod
    def holding(kind: Any, value: float) -> NDArray[Any]:
        array = np.ones(SHAPE, kind)
        array[0, 37] = value
        return array

    def test_python_refuses_a_value_that_would_change(self) -> None:
        tensor = ane.Device.open().load(program("add")).inputs[1]
        tensor.write(B)
        for kind, value, words in self.REFUSED:
            with self.assertRaises(ValueError) as caught:
                tensor.write(self.holding(kind, value))
            self.assertSays(str(caught.exception), "'input1'", "(0, 37, 0, 0)", words)
        self.assertSame(tensor.read(), B)

    def test_an_integer_among_floats_is_still_an_integer(self) -> None:
        network = ane.Device.open().load(program("add"))
        rest = [0.5] * (SHAPE[1] - 1)
        for run in network, lambda *inputs: asyncio.run(network.call_async(*inputs)):
            for first in 30521, np.int32(30521):
                self.assertRaisesRegex(ValueError, "integer 30521", run, [first, *rest], B)
            self.assertEqual(run([30521.0, *rest], 0 * B)[0].flat[0], 30528)

    def test_a_read_as_integers_changes_no_value(self) -> None:
        tensor = ane.Device.open().load(program("add")).inputs[0]
        for kind, value in (np.uint8, 300), (np.uint64, -1), (np.int32, 2.5), (int, np.inf):
            tensor.write(self.holding(np.float16, value))
            self.assertRaisesRegex(ValueError, rf"\(0, 37, 0, 0\) is {value}", tensor.read, kind)
        tensor.write(self.holding(np.float16, 255))
        self.assertSame(tensor.read(np.uint8), self.holding(np.uint8, 255))

    def test_anectl_refuses_them_too(self) -> None:
        for kind, value, words in self.REFUSED:
            np.save("b.npy", self.holding(kind, value))
            self.assertSays(self.run_refusal(program("add")), "'input1'", "b.npy",
                            "(0, 37, 0, 0)", words)

    def test_infinities_exact_integers_and_rounded_floats_pass(self) -> None:
        tensor = ane.Device.open().load(program("add")).inputs[0]
        for kind, value, stored in [(np.float16, np.inf, np.inf), (np.float32, -np.inf, -np.inf),
                                    (np.int64, -65504, -65504), (np.float64, 30521, 30528),
                                    (np.float32, 65519, 65504), (np.bool_, False, 0)]:
            tensor.write(self.holding(kind, value))
            self.assertEqual(tensor.read()[0, 37, 0, 0], stored)

    def test_raw_bits_reach_the_engine_which_reads_nan_as_infinity(self) -> None:
        raw, expected = self.holding(np.float16, np.nan), self.holding(np.float16, np.inf) + B
        np.save("a.npy", raw)
        self.anectl("run", "--raw", program("add"), "-i", "a.npy", "b.npy", "-o", "out.npy")
        self.assertSame(np.load("out.npy"), expected)

        network = ane.Device.open().load(program("add"))
        network.inputs[0].array[...] = raw
        network.inputs[1].write(B)
        network.run()
        self.assertSame(network.outputs[0].read(), expected)
