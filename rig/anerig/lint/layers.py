# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The driver's shape: each file calls only into earlier ones, and the folder stands alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .. import checkout, kernel
from ..paths import BUILD, CROSS_COMPILE, TOP
from ..steps import capture, fresh
from .files import Files, tool

DRIVER = Path("drivers/accel/ane")
SYMBOL = "CONFIG_DRM_ACCEL_APPLE_ANE"


def upward_uses(order: Sequence[str], symbols: Mapping[str, str]) -> list[str]:
    """Given what `nm -P -g` says of each object, every use of one that comes later."""
    tables = {name: [line.split()[:2] for line in symbols[name].splitlines()] for name in order}
    homes = {symbol: name for name in order for symbol, kind in tables[name] if kind != "U"}
    return [f"{name} uses {symbol} of {homes[symbol]}, which comes after it in Kbuild"
            for name in order for symbol, kind in tables[name]
            if kind == "U" and order.index(homes.get(symbol, name)) > order.index(name)]


def driver_layers(files: Files) -> Iterator[str]:
    """From the objects, so that a call through an inline function or a macro counts too."""
    if not any(file.is_relative_to(DRIVER) for file in files.kernel):
        return
    built = checkout.driver(kernel.guest("debug")) / DRIVER
    order = [Path(path).name for path in (built / "ane.mod").read_text().split()]
    yield from upward_uses(order, {
        name: capture(f"{CROSS_COMPILE}nm", "-P", "-g", built / name).decode() for name in order})

    for source in sorted((TOP / DRIVER).glob("*.c")):
        if source.stem not in ("ane_drv", "ane_version") and not source.with_suffix(".h").exists():
            yield f"{source.name} has no header of its own"
    for file in files.kernel:
        if re.search(r"\?\s*:", re.sub(r"/\*.*?\*/", "", (TOP / file).read_text(), flags=re.S)):
            yield f"{file} has a ?: with an empty middle"


def kconfig(files: Files) -> Iterator[str]:
    """Beside the guest kernel's own options, ours can be chosen and brings all that it needs."""
    if DRIVER / "Kconfig" not in files.all:
        return
    linux, folder = kernel.guest("debug"), fresh(BUILD / "lint/kconfig")
    (folder / "Both").write_text(
        (linux.source.path / "Kconfig").read_text() + f'source "{TOP / DRIVER}/Kconfig"\n')
    # The rig gets DRM's helpers by way of these drivers.
    helped = re.compile(r"^CONFIG_DRM_(ACCEL_ARM_ETHOSU|VGEM|SCHED|GEM_SHMEM_HELPER)=.*\n", re.M)
    (folder / ".config").write_text(
        helped.sub("", (linux.build / ".config").read_text()) + f"{SYMBOL}=m\n")

    status, output = tool(*kernel.MAKE, "-s", "-C", linux.source.path, f"O={folder}",
                          f"KBUILD_KCONFIG={folder}/Both", "olddefconfig")
    yield output or (f"olddefconfig ended with status {status}" if status else "")
    chosen = (folder / ".config").read_text().splitlines()
    for wanted in (SYMBOL, "CONFIG_DRM_SCHED", "CONFIG_DRM_GEM_SHMEM_HELPER"):
        if f"{wanted}=m" not in chosen:
            yield f"choosing the driver as a module does not give {wanted}=m"
