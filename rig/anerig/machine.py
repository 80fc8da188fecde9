# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""One life of the virtual machine."""

import ctypes
import signal
import socket
import subprocess
import sys
import threading
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from . import checkout, devicetree, fdt, guest, streams
from .kernel import Kernel
from .options import Options
from .socs import SOCS
from .steps import capture

PR_SET_PDEATHSIG = 1
GRACE_SECONDS = 5

KERNEL_ARGUMENTS = (
    f"root=root rootfstype=9p rootflags={guest.ROOT_OPTIONS} rw init=/init",
    # The console takes warnings and worse, with their level, and survives a crash.
    "console=ttyAMA0 loglevel=5 console_msg_format=syslog printk.devkmsg=on",
    "oops=panic panic=-1",
    # A busy host may starve a virtual CPU for longer than the default.
    "rcupdate.rcu_cpu_stall_timeout=300",
    "cpufreq.default_governor=rig",
)
# SLUB's per-CPU sheaves keep the addresses of objects that they have handed out, and kmemleak takes
# those for references. A cache with any debugging has no sheaves, and red zones cost the least.
# The second argument spares the log a notice that the first brings.
NO_SHEAVES = "slab_debug=Z hash_pointers=always"
# Its tracing of every allocation is much of a debug kernel's work, from the start of the boot.
NO_KMEMLEAK = "kmemleak=off"


@dataclass
class Outcome:
    qemu_status: int
    timed_out: bool
    port: streams.Port


def _value(text: str | Path) -> str:
    return str(text).replace(",", ",,")


class Machine:
    def __init__(self, options: Options, qemu: Path, kernel: Kernel, scratch: Path) -> None:
        self._options = options
        self._kernel = kernel
        self._scratch = scratch
        self.root = scratch / "root"
        self.console = scratch / "console"
        self.stats = scratch / "stats.json"
        self._base = [
            str(qemu), "-M", "virt,gic-version=3", "-cpu", "neoverse-n1", "-nodefaults",
            "-no-user-config", "-nic", "none", "-display", "none", "-m", str(options.memory),
            "-smp", str(1 if options.icount else options.cpus)]

    def _device_tree(self, virtio_devices: int) -> Path:
        options, soc, source = self._options, SOCS[self._options.soc], self._kernel.source
        if options.one_dart:
            mac = devicetree.with_one_dart(source, soc, self._scratch)
        else:
            board = options.dtb or devicetree.board(source, soc)
            mac = fdt.parse(board.read_bytes(), str(board))
        blob = self._scratch / "guest.dtb"
        capture(*self._base, "-M", f"dumpdtb={_value(blob)}")
        qemu = fdt.parse(blob.read_bytes(), "QEMU's tree")
        blob.write_bytes(devicetree.graft(mac, qemu, soc, virtio_devices))
        return blob

    def _command(self, port: int) -> list[str]:
        options = self._options
        exports = [guest.Share("root", self.root, "/", True), *guest.shares(options)]
        model = f"ane-model,library={_value(checkout.MODEL)},soc={options.soc}"
        model += f",stats={_value(self.stats)},settings={_value(';'.join(options.settings))}"
        arguments = [*KERNEL_ARGUMENTS, *options.append]
        if options.kernel == "debug":
            arguments.append(NO_SHEAVES if options.kmemleak else NO_KMEMLEAK)
        command = [
            *self._base, "-no-reboot", "-rtc", "clock=vm", "-device", model,
            "-kernel", str(self._kernel.image), "-append", " ".join(arguments),
            "-dtb", str(self._device_tree(len(exports) + 1)),
            "-chardev", f"file,id=console,path={_value(self.console)}",
            "-serial", "chardev:console", "-global", "virtio-mmio.force-legacy=false",
            "-chardev", f"socket,id=port,fd={port}", "-device", "virtio-serial-device,max_ports=2",
            "-device", "virtserialport,chardev=port"]
        if self._kernel.boot_modules:
            command += ["-initrd", str(guest.initramfs(self._scratch / "initramfs", self._kernel))]
        for share in exports:
            command += [
                "-fsdev", f"local,id={share.tag},path={_value(share.host)},security_model=none,"
                f"multidevs=remap,readonly={'off' if share.writable else 'on'}",
                "-device", f"virtio-9p-device,fsdev={share.tag},mount_tag={share.tag}"]
        return command + (["-icount", "shift=0,sleep=off"] if options.icount else [])

    def run(self) -> Outcome:
        ours, theirs = socket.socketpair()
        prctl = ctypes.CDLL(None).prctl
        with theirs:
            # QEMU must not outlive us, however we end, nor hear the terminal's signals.
            process = subprocess.Popen(
                self._command(theirs.fileno()), pass_fds=[theirs.fileno()], start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=sys.stderr,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        outcome = Outcome(0, False, streams.Port(ours))

        def stop() -> None:
            """SIGTERM lets the model write its totals and its trace."""
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()

        def expire() -> None:
            outcome.timed_out = True
            stop()

        deadline = threading.Timer(self._options.timeout or threading.TIMEOUT_MAX, expire)
        deadline.start()
        try:
            with streams.raw_terminal() if guest.has_terminal(self._options) else nullcontext():
                outcome.port.serve()
            outcome.qemu_status = process.wait()
        finally:
            deadline.cancel()
            stop()
        return outcome
