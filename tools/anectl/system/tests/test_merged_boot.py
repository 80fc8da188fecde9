# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A merged tree runs programs, with no overlay. Every other guest suite uses the live overlay."""

from pathlib import Path

import pytest
import trees
from anerig.socs import SOCS
from session import QUICK, boot

# The nodes are there from boot, apple-dart comes later as a module, and this kernel does not wait.
EARLY_PROBE = "deferred probe timeout, ignoring dependency"
# The trees differ by chip, and the kernel's code does not.
KERNELS = {"t8112": ["--cpus", "1"]}


@pytest.mark.parametrize("chip", SOCS)
def test_the_merged_tree_runs_programs(chip: str, tmp_path: Path) -> None:
    tree = trees.merged(trees.stock(chip), tmp_path / "tree.dtb")
    family = "h13" if chip in ("t8103", "t6000", "t6001", "t6002") else "h14"
    session = boot(tmp_path, ["--soc", chip, "--dtb", tree, "--no-overlay", "--allow", EARLY_PROBE,
                              *KERNELS.get(chip, QUICK)], {
        "run": f"test ! -e /sys/module/ane_overlay && cd /usr/share/ane/workloads/{family}/add && "
               "anectl run program.hwx -i in0.npy -i in1.npy -o /tmp/sum.npy && "
               "cmp /tmp/sum.npy out0.npy",
        "overlay": "modprobe ane_overlay && dmesg | grep 'ane_overlay: added'",
    })
    assert session["run"].status == 0, session["run"]
    assert session["overlay"].out.endswith("added 0 nodes and enabled 0\n")
