# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""rig/run: build, boot, run a command, and judge the result."""

import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from . import apt, checkout, devicetree, flavours, guest, kernel, kernellog, qemu, steps
from .machine import Machine, Outcome
from .options import Options, parse
from .paths import BUILD, LOGS, shown
from .socs import SOCS
from .steps import printable, say

HAZARD, KERNEL_WARNING, UNMODELLED, TIME_OUT, RIG_FAILURE = 121, 122, 123, 124, 125
# QEMU's status when the model stops the run; see model/include/ane_model.h.
MODEL_STOP, MODEL_GAP = 86, 87
SHOWN_LINES = 150


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def _show(lines: Sequence[str]) -> None:
    for line in lines[:SHOWN_LINES]:
        print("  " + printable(line), file=sys.stderr)
    if len(lines) > SHOWN_LINES:
        print(f"  ... and {len(lines) - SHOWN_LINES} more lines", file=sys.stderr)


def _keep(log: str, options: Options) -> None:
    if not options.log:
        LOGS.mkdir(parents=True, exist_ok=True)
        (LOGS / "kernel.log").write_text(log)
    say(f"the kernel's log is in {shown(options.log or LOGS / 'kernel.log')}")


def _kernel_faults(options: Options, machine: Machine) -> tuple[str, list[str]] | None:
    """What the kernel did wrong, and the lines that show it."""
    console = _text(machine.console)
    loud = kernellog.messages(console, kernellog.WARNING_LEVEL)
    if splats := kernellog.splats(console):
        return f"kernel warning: {splats[0]}", loud[max(loud.index(splats[0]) - 3, 0):]
    if taints := kernellog.taints(int(_text(machine.root / ".rig/tainted") or 0)):
        return f"kernel warning: {taints[0]}", loud
    if leaks := _text(machine.root / ".rig/leaks"):
        return "kernel warning: kmemleak found leaked memory", leaks.splitlines()
    if options.silent and (noise := kernellog.noise(console, options.allow)):
        return "the kernel's log is not silent", noise
    return None


def _judge(options: Options, machine: Machine, outcome: Outcome) -> int:
    console, port = _text(machine.console), outcome.port
    log = _text(machine.root / ".rig/log") or console
    if options.log:
        options.log.write_text(log)

    lines = kernellog.messages(log)[-20:]
    if outcome.qemu_status == MODEL_STOP:
        status, reason = HAZARD, "the model stopped the run at a hazard"
    elif outcome.qemu_status == MODEL_GAP:
        status, reason = UNMODELLED, "the model stopped the run at a task that it can't execute"
    elif fault := _kernel_faults(options, machine):
        status, (reason, lines) = KERNEL_WARNING, fault
    elif outcome.timed_out:
        status, reason = TIME_OUT, f"timed out after {options.timeout:g} s"
    elif port.failure:
        status, reason = RIG_FAILURE, f"in the guest: {port.failure}"
    elif outcome.qemu_status:
        status, reason = RIG_FAILURE, f"QEMU failed with status {outcome.qemu_status}"
    elif port.status is None or not port.done:
        status, reason = RIG_FAILURE, "the guest stopped before the command had ended"
    else:
        return port.status

    say(printable(reason))
    if outcome.timed_out and status != TIME_OUT:
        say(f"the run also timed out after {options.timeout:g} s")
    _show(lines)
    if log:
        _keep(log, options)
    return status


def _path(options: Options) -> Path:
    if options.show == "kernel-dir":
        return flavours.get(options.kernel).build
    source = (kernel.source() if options.kernel in flavours.OWN
              else flavours.get(options.kernel).source)
    if options.show == "kernel-src":
        return source.path
    return devicetree.board(source, SOCS[options.soc])


def run(options: Options) -> int:
    apt.install_host("rig")
    if options.show:
        print(_path(options))
        return 0

    linux, emulator = flavours.get(options.kernel), qemu.program()
    checkout.host("ane_model", ANE_MODEL="ON")
    with steps.scratch(BUILD / "guest") as scratch:
        machine = Machine(options, emulator, linux, scratch)
        guest.populate(machine.root, options, linux)
        try:
            outcome = machine.run()
        except BrokenPipeError:
            return 128 + signal.SIGPIPE
        if options.stats and machine.stats.exists():
            options.stats.write_bytes(machine.stats.read_bytes())
        if options.gcov:
            for counts in (machine.root / ".rig").glob("*.gcda"):
                shutil.copy(counts, options.gcov)
        return _judge(options, machine, outcome)


def main() -> int:
    # A closed stream's number would go to the next file opened, and be read or written.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    return run(parse(sys.argv[1:]))


if __name__ == "__main__":
    steps.main(main, failure=RIG_FAILURE)
