# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The values of rig/run's --kernel."""

from . import debian_kernel, kernel

NAMES = ("debug", "release", "debian")


def get(name: str) -> kernel.Kernel:
    return debian_kernel.get() if name == "debian" else kernel.guest(name)
