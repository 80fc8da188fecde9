#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Adds two tensors, and then feeds the sum to a second network with no copy.

    python3 add.py [ADD.hwx]

Set ANE_SIM=1 on a machine with no engine.
"""

import sys

import numpy as np

import ane


def main(paths: list[str]) -> None:
    device = ane.Device.open()
    program = (ane.Program.read(paths[0]) if paths
               else ane.Program.builtin("add", device.info.generation))
    shape = program.inputs[0].shape

    with device.load(program) as first, device.load(program) as second:
        total, = first(np.full(shape, 3), np.full(shape, 2))
        print(f"3 + 2 = {total.flat[0]:g}")

        # Both jobs are queued at once, and Python is free until the wait.
        second.inputs[0].bind(first.outputs[0])
        second.inputs[1].array[...] = 10
        second.start(after=[first.start()]).wait()
        print(f"3 + 2 + 10 = {second.outputs[0].array.flat[0]:g}")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except ane.Error as error:
        sys.exit(error.strerror)
