# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make demo: an ONNX file and a few .hwx programs through the module, with checked answers."""

import shlex

import numpy as np

from . import checkout, corpus, steps, venvs, workloads
from .paths import BUILD, TOP, WORKLOADS, shown

NAMES = ("add", "sigmoid", "conv", "matmul", "concat")
FOLDER = BUILD / "demo"
COMMANDS = ("anectl compile classifier.onnx -o classifier.anem",
            "anectl run classifier.anem -i image.npy -o logits.npy")
LARGEST_ERROR = 0.005


def _network_is_right() -> bool:
    got, expected = (np.load(FOLDER / f"{name}.npy") for name in ("logits", "expected"))
    error = float(np.linalg.norm(got - expected) / np.linalg.norm(expected))
    right = error <= LARGEST_ERROR and bool(got.argmax() == expected.argmax())
    print()
    for title, values in (("The engine", got), ("ONNX Runtime", expected)):
        print(f"{title:<13}" + "".join(f"{value:7.3f}" for value in values.flat))
    print(f"They differ by {error:.2%}: {'right' if right else 'WRONG'}. "
          f"The files are in {shown(FOLDER)}.")
    return right


def show() -> int:
    checkout.host("ane_workloads", ANE_MODEL="ON")
    steps.capture(venvs.python("onnx"), TOP / "tests/networks/demo.py", steps.fresh(FOLDER))
    known = {workload.name: workload for workload in workloads.find(WORKLOADS / "h13")}
    chosen = [known[name] for name in NAMES]
    print("Booting Linux on a model of the M1, and loading ane.ko.\n", flush=True)
    script = ["dmesg | grep -E 'Machine model|[ .]ane[ :]'", "echo", "cd /share",
              *(f"echo {shlex.quote(f'$ {line}')}; {line} || exit" for line in COMMANDS)]
    problems, totals = corpus.boot(chosen, [], "; ".join(script), FOLDER)
    right = _network_is_right()

    print(f"\n{'program':<13}{'operation':<44}{'output':<14}result")
    for workload, problem in zip(chosen, problems):
        shape = "x".join(map(str, workload.outputs[0].shape))
        print(f"{workload.name + '.hwx':<13}{workload.operation:<43} {shape:<14}"
              + (f"WRONG: {problem}" if problem else "right"))
    print(f"\n{problems.count(None)} of {len(chosen)} programs gave the right answers. "
          f"The model saw {totals['jobs']} jobs,\n{totals['mmio_reads'] + totals['mmio_writes']} "
          f"register accesses and {totals['hazards']} hazards. "
          "For a shell in this guest, run rig/run.")
    return int(any(problems) or not right)
