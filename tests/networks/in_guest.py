# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""in_guest.py OFFSET FOLDER...: runs each folder's model twice through the module, as a plain user.

OFFSET is that of the chip model's count of loaded programs, in its control window.
"""

import ctypes
import json
import mmap
import os
import sys
from pathlib import Path

import numpy as np

import ane

NOBODY = 65534


def main():
    offset, *folders = sys.argv[1:]
    with open("/dev/ane-rig", "r+b", buffering=0) as control:
        loads = ctypes.c_uint64.from_buffer(mmap.mmap(control.fileno(), mmap.PAGESIZE), int(offset))
    for node in Path("/dev/accel").iterdir():
        node.chmod(0o666)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)

    device = ane.Device.open()
    for folder in map(Path, folders):
        counts = [loads.value]
        with device.load(folder / "model.anem") as network:
            for run in ("first", "second"):
                for tensor in network.inputs:
                    tensor.write(np.load(folder / f"in-{tensor.name}.npy"))
                network.run()
                counts.append(loads.value)
                for tensor in network.outputs:
                    np.save(folder / f"{run}-{tensor.name}.npy", result := tensor.read())
                    # The second run must not pass on what the first has left.
                    tensor.write(np.zeros_like(result))
        (folder / "loads.json").write_text(json.dumps(np.diff(counts).tolist()))


if __name__ == "__main__":
    main()
