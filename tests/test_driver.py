# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What only the driver can show: real failures, and what users are told about them."""

import errno
import fcntl
import mmap
import os
import struct
import sys
import threading
import time
from pathlib import Path

import numpy as np

import ane
from support import A, ANECTL, B, FILES, INFO, M1, SHAPE, Case, program, set_model

SYSFS = Path("/sys/class/accel/accel0/device")
PARAMETERS = Path("/sys/module/ane/parameters")
UDMABUF_CREATE = 0x40187542
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


class Driver(Case):
    def shorten_deadlines(self) -> None:
        (PARAMETERS / "timeout_ms").write_text("300")
        self.addCleanup((PARAMETERS / "timeout_ms").write_text, "0")

    def test_the_cpp_interface(self) -> None:
        self.assertSays(self.execute(FILES / "runtime_test").stdout, "OneIoctl", "PASSED")

    def test_info_names_the_chip(self) -> None:
        report = self.report("info", "--device", "/dev/accel/accel0")
        self.assertEqual((report["chip"], report["features"]["firmware"]),
                         (os.environ["ANE_RIG_SOC"], not M1))

    def test_a_udmabuf_is_an_input(self) -> None:
        network = ane.Device.open().load(program("add"))
        size = network.inputs[0].info.size
        memory = os.memfd_create("camera", os.MFD_ALLOW_SEALING)
        self.addCleanup(os.close, memory)
        os.ftruncate(memory, size)
        fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        with open("/dev/udmabuf", "r+b", buffering=0) as maker:
            request = bytearray(struct.pack("IIQQ", memory, 0, 0, size))
            shared = fcntl.ioctl(maker, UDMABUF_CREATE, request)
        self.addCleanup(os.close, shared)

        network.inputs[0].bind(ane.Device.open().import_buffer(shared))
        np.ndarray(SHAPE, np.float16, mmap.mmap(memory, size), 0,
                   network.inputs[0].info.strides)[...] = A
        network.inputs[1].write(B)
        network.run()
        self.assertSame(network.outputs[0].read(), A + B)
        self.assertSame(network(B, B)[0], B + B)

    def test_python_runs_on_while_a_job_is_held(self) -> None:
        network = ane.Device.open().load(program("add"))
        network.run()
        self.addCleanup(set_model, "defaults=1")
        set_model("hold=1")
        fence = network.start(timeout=10)
        self.assertEqual((fence.wait(0.01), fence.done()), (False, False))

        # With the GIL held, the blocking run would keep this thread from ending the hold.
        results = []
        thread = threading.Thread(target=lambda: results.append(network.run()))
        thread.start()
        time.sleep(0.2)
        set_model("hold=0")
        thread.join()
        self.assertEqual((results, fence.wait()), ([None], True))

    def test_a_hang_is_named_and_its_dump_explained(self) -> None:
        self.shorten_deadlines()
        self.assertSays(self.run_refusal(program("hanging")), "missed its deadline", "Cin = 0",
                        "anectl dump")
        dump = self.report("dump")
        self.assertEqual((dump["cause"], dump["process"], dump["timeout_ms"], dump["recovery"]),
                         ("timeout", "anectl", 300, "recovered"))
        self.assertSays(self.anectl("dump", "-d"), "within 300 ms",
                        "Cin=0" if M1 else "anectl inspect -d")
        self.assertSays(self.refusal("dump", **NOBODY), "sudo anectl dump")

    def test_a_fault_is_named_and_its_dump_explained(self) -> None:
        self.addCleanup(set_model, "defaults=1")
        set_model("fault_jobs=2")
        self.assertSays(self.run_refusal(program("add")), "the job faulted", "anectl dump")
        self.assertSays(self.anectl("dump"), "tried to", "of tile")
        with self.assertRaises(RuntimeError) as caught:
            ane.model(str(program("add"))).predict([A, B])
        self.assertEqual(getattr(caught.exception, "errno"), errno.EIO)

    def test_smoke_fails_when_a_job_does(self) -> None:
        self.shorten_deadlines()
        set_model("hang_jobs=1")
        self.assertSays(self.execute(ANECTL, "smoke", status=1).stdout, "FAIL", "deadline",
                        "0 passed, 1 failed")

    def test_the_devices_limit_is_blamed_for_its_own_refusals(self) -> None:
        device = ane.Device.open()
        self.addCleanup([device.allocate(1 << 20)].clear)
        with self.assertRaises(ane.Error) as caught:
            device.allocate(device.limits.device_pinned_size)
        self.assertSays(str(caught.exception), "between them")
        self.assertNotIn("cgroup", str(caught.exception))

    def test_no_permission(self) -> None:
        mode = os.stat(str(INFO.path)).st_mode
        self.addCleanup(os.chmod, str(INFO.path), mode)
        os.chmod(str(INFO.path), 0o600)
        self.assertSays(self.refusal("info", **NOBODY), "no permission", "render")

    def test_so_is_the_limit_on_buffers(self) -> None:
        device = ane.Device.open()
        held = [device.allocate(1)]
        with self.assertRaises(ane.Error) as caught:
            held.extend(device.allocate(1) for _ in range(device.limits.buffers))
        self.assertSays(str(caught.exception), f"may hold {device.limits.buffers} buffers")
        self.assertNotIn("MiB", str(caught.exception))

    if M1:
        def test_a_write_to_another_blocks_register(self) -> None:
            self.assertSays(self.run_refusal(program("strange_register")),
                            "the driver refused", "task 0 writes register 0x20000")

        def test_a_wedged_engine(self) -> None:
            self.shorten_deadlines()
            self.addCleanup((SYSFS / "reset").write_text, "1")
            self.addCleanup(set_model, "defaults=1")
            set_model("stick_on=ane_sys_cpu+ane_set1")
            self.assertSays(self.run_refusal(program("hanging")), "deadline", "is wedged")
            self.assertSays(self.run_refusal(program("add")), f"{SYSFS}/reset")
            self.assertSays(self.anectl("info"), "wedged")
    else:
        def test_a_plain_user_is_told_what_a_program_without_bounds_needs(self) -> None:
            self.addCleanup(os.chmod, str(INFO.path), os.stat(str(INFO.path)).st_mode)
            os.chmod(str(INFO.path), 0o666)
            # It only loads, so nothing runs even if the driver takes the program.
            load = ("import ane, sys; "
                    "ane.Device.open().load(ane.Program.parse(sys.stdin.buffer.read()))")
            with program("hanging").open("rb") as file:
                result = self.execute(sys.executable, "-c", load, status=1, stdin=file, cwd="/",
                                      **NOBODY)
            self.assertSays(result.stderr, f"[Errno {errno.EPERM}]", "CAP_SYS_RAWIO")


class Unloaded(Case):
    """These come last, by their name: they reload the driver."""

    def setUp(self) -> None:
        super().setUp()
        self.execute("rmmod", "ane")
        self.addCleanup(self.execute, "modprobe", "ane")

    def test_no_device(self) -> None:
        self.assertSays(self.run_refusal(program("add")), "anectl doctor", "--sim")
        self.assertSays(self.execute(FILES / "add-c", program("add"), status=1).stderr,
                        "LIBANE: ERR: no Apple Neural Engine", "ANE_SIM=1")

    if not M1:
        def test_firmware_that_is_missing_or_wrong(self) -> None:
            image, = Path("/lib/firmware/apple/ane").iterdir()
            self.addCleanup(image.write_bytes, contents := image.read_bytes())
            image.unlink()
            self.execute("modprobe", "ane")
            self.assertSays(self.run_refusal(program("add")), "not installed", "anectl firmware")
            image.write_bytes(contents[:-1] + bytes([contents[-1] ^ 1]))
            self.assertSays(self.run_refusal(program("add")), "not the image", "anectl firmware")
