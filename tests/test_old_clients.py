# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Programs for the earlier libane and its Python module, and the examples."""

import ctypes
import struct
import sys
from pathlib import Path

import numpy as np

import ane
from support import A, B, FILES, INFO, M1, PREFIX, SHAPE, Case, program, values

CLIENTS = Path(__file__).parent / "clients"
MUL = program("mul.anec" if M1 else "mul.hwx")


class InC(Case):
    def test_plain_gcc_links_the_shared_library_and_the_archive(self) -> None:
        for client, path in ("plain", MUL), ("plain-static", program("mul")):
            result = self.execute(FILES / client, path)
            self.assertEqual(result.stdout, "right\n")
            self.assertEqual({line[:13] for line in result.stderr.splitlines()}, {"LIBANE: ERR: "})

    def test_an_encoder_takes_window_after_window(self) -> None:
        shape = ane.Program.read(program("relu")).inputs[0].shape
        windows = values((3, *shape), 3).astype(np.float32)
        windows.tofile("windows")
        self.execute(FILES / "encoder", program("relu"), "windows", "features")
        self.assertSame(np.fromfile("features", np.float32), np.maximum(windows, 0).ravel())

    def test_a_worker_loads_the_library_by_its_path(self) -> None:
        size = ane.Program.read(MUL).outputs[0].size
        self.assertEqual(self.execute(FILES / "worker", self.library(), MUL).stdout,
                         f"right in {size} bytes\n")

    if M1:
        def test_sizes_may_be_in_units_of_512_bytes(self) -> None:
            anec = bytearray(MUL.read_bytes())
            struct.pack_into("<7I", anec, 40, len(anec) // 512, 0, 0, 0, 8, 8, 8)
            Path("small.anec").write_bytes(anec)
            self.assertEqual(self.execute(FILES / "worker", self.library(), "small.anec", 9).stdout,
                             "right in 4096 bytes\n")

    def test_weights_are_replaced_after_loading(self) -> None:
        library = ctypes.CDLL(str(self.library()))
        init = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int)(
            ("__ane_init", library))
        nn = ctypes.c_void_p(init(bytes(program("conv")), 0))
        conv = ane.Program.read(program("conv"))
        data, result = values(conv.inputs[0].shape, 4), np.ones(conv.outputs[0].shape, np.float16)

        def convolve() -> bool:
            library["__ane_tile_send"](nn, data.ctypes, 0)
            self.assertEqual(library.ane_exec(nn), 0)
            library["__ane_tile_read"](nn, result.ctypes, 0)
            return bool(result.any())

        self.assertTrue(convolve())
        room = library.ane_kernel_capacity(nn)
        self.assertGreaterEqual(room, conv.constants_size)
        self.assertEqual(library.ane_bind_kernel(nn, bytes(room), ctypes.c_uint64(room)), 0)
        self.assertFalse(convolve())
        library["__ane_free"](nn)

    def library(self) -> Path:
        return next(PREFIX.glob("lib*/libane.so.1"), None) or next(PREFIX.glob("lib/*/libane.so.1"))


class InPython(Case):
    def test_predict_gives_results_that_stay_valid(self) -> None:
        model = ane.model(str(MUL), lib_path="/usr/lib/libane_python.so")
        self.assertEqual((model.src_count, model.dst_count), (2, 1))
        self.assertEqual(model.src_nchw, ((*SHAPE, 64, 64),) * 2)
        six = model.predict([np.full(model.src_nchw[0][:4], value, np.float16) for value in (3, 2)])
        product = model.predict([np.asfortranarray(A), B])
        self.assertSame(six[0], np.full(model.dst_nchw[0][:4], 6, np.float16))
        self.assertSame(product[0], A * B)

    def test_mistakes_and_failures_raise_as_before(self) -> None:
        model = ane.Model(str(MUL))
        for inputs in [A], [A, B.astype(np.float32)], [A, B[0]]:
            self.assertRaises(AssertionError, model.predict, inputs)
        self.assertRaises(RuntimeError, ane.model, "missing.anec")
        self.assertRaises(RuntimeError, ane.model, str(MUL), dev_id=1)

    def test_the_earlier_module_finds_its_library(self) -> None:
        library = ctypes.CDLL(str(PREFIX / "lib/libane_python.so"))
        library.pyane_init.restype = ctypes.c_void_p
        library.pyane_send.argtypes = library.pyane_read.argtypes = [ctypes.c_void_p] * 33
        nn = ctypes.c_void_p(library.pyane_init(bytes(MUL), 0))
        product = np.zeros_like(A)

        self.assertEqual([library.pyane_send(nn, A.ctypes, B.ctypes, *[None] * 30),
                          library.pyane_exec(nn),
                          library.pyane_read(nn, product.ctypes, *[None] * 31),
                          library.pyane_free(nn)], [0] * 4)
        self.assertSame(product, A * B)

    if M1 and not INFO.simulated:
        def test_a_script_makes_the_ioctls_itself(self) -> None:
            self.assertEqual(self.execute(sys.executable, CLIENTS / "raw_ioctls.py", MUL).stdout,
                             "6.0\n")


class Examples(Case):
    def test_each_prints_its_sums(self) -> None:
        both = "3 + 2 = 5\n3 + 2 + 10 = 15\n"
        self.assertEqual(self.execute(FILES / "add-c", program("add")).stdout, "3 + 2 = 5\n")
        self.assertEqual(self.execute(FILES / "add-cpp", program("add")).stdout, both)
        self.assertEqual(self.execute(sys.executable, FILES / "add.py").stdout, both)
