# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make demo: a few .hwx programs through the module, with their answers checked."""

from . import checkout, corpus, workloads
from .paths import WORKLOADS

NAMES = ("add", "sigmoid", "conv", "matmul", "concat")


def show() -> int:
    checkout.host("ane_workloads", ANE_MODEL="ON")
    known = {workload.name: workload for workload in workloads.find(WORKLOADS / "h13")}
    chosen = [known[name] for name in NAMES]
    print("Booting Linux on a model of the M1, and loading ane.ko.\n", flush=True)
    problems, totals = corpus.boot(chosen, [], "dmesg | grep -E 'Machine model|[ .]ane[ :]'")

    print(f"\n{'program':<13}{'operation':<44}{'output':<14}result")
    for workload, problem in zip(chosen, problems):
        shape = "x".join(map(str, workload.outputs[0].shape))
        print(f"{workload.name + '.hwx':<13}{workload.operation:<43} {shape:<14}"
              + (f"WRONG: {problem}" if problem else "right"))
    print(f"\n{problems.count(None)} of {len(chosen)} programs gave the right answers. "
          f"The model saw {totals['jobs']} jobs,\n{totals['mmio_reads'] + totals['mmio_writes']} "
          f"register accesses and {totals['hazards']} hazards. "
          "For a shell in this guest, run rig/run.")
    return int(any(problems))
