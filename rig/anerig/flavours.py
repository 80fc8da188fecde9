# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The values of rig/run's --kernel."""

from . import debian_kernel, kernel

OWN = ("debug", "release")
NAMES = (*OWN, "debian", "oldest")


def get(name: str) -> kernel.Kernel:
    if name in OWN:
        return kernel.guest(name)
    return debian_kernel.get() if name == "debian" else kernel.oldest_guest()
