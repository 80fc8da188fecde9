# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""How fast the datapath convolves. lib/datapath/tests/speed.cpp does the timing."""

import subprocess

from anerig import apt, checkout, steps
from anerig.paths import BUILD


def main() -> int:
    apt.install_host("rig")
    checkout.host_tests("ane_datapath_speed")
    return subprocess.call([BUILD / "bin/ane_datapath_speed"])


if __name__ == "__main__":
    steps.main(main)
