# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""In the guest: `control.py KEY=VALUE` sets the model, and `control.py` prints its power counts.

The numbers are those of model/include/ane_control.h.
"""

import mmap
import os
import sys

REQUEST, COUNTERS, TEXT = 0xc, 0x100, 0x1000
POWER_CYCLES, CPU_POWER_CYCLES = 5, 12

window = memoryview(mmap.mmap(os.open("/dev/ane-rig", os.O_RDWR), 0x4000))
if sys.argv[1:]:
    for offset, byte in enumerate(sys.argv[1].encode() + b"\0"):
        window[TEXT + offset] = byte
    window.cast("I")[REQUEST // 4] = 1
    sys.exit(window.cast("I")[REQUEST // 4])
counters = window.cast("Q")[COUNTERS // 8:]
print(counters[POWER_CYCLES], counters[CPU_POWER_CYCLES])
