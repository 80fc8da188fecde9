# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""QEMU, built with the device that loads the chip model."""

import os
import shutil
import sys
from pathlib import Path

from . import apt
from .kernel import Source, own_tree
from .paths import CACHE, RIG, TOP
from .steps import JOBS, Step, cached, digest, fresh, locked, update

SUITE = "trixie"
PROGRAM = "qemu-system-aarch64"
# Debian's archive lacks files that upstream's build expects.
PATCHES = ("skip-unpack-edk2-blobs", "disable-pycotap")
DEVICES = "CONFIG_ARM_VIRT=y\nCONFIG_VIRTIO_9P=y\nCONFIG_VIRTIO_SERIAL=y\n"
OPTIONS = """
    --target-list=aarch64-softmmu --without-default-features --without-default-devices
    --with-devices-aarch64=rig --enable-tcg --enable-fdt=system --enable-virtfs --enable-attr
    --disable-download --disable-docs --disable-werror --disable-debug-info --disable-install-blobs
    --disable-qom-cast-debug --disable-stack-protector
""".split()
GLUE = (RIG / "qemu/ane-model.c", TOP / "model/include/ane_model.h")
GLUE_RULE = b"system_ss.add(files('ane-model.c'))\n"


def _debian_source() -> Source:
    home = CACHE / "qemu"

    def fetch(step: Step) -> None:
        (home / "build.stamp").unlink(missing_ok=True)
        source, architecture = fresh(home / "src"), apt.host_architecture()
        with apt.download(step, SUITE, architecture, "source", "--download-only", "qemu") as files:
            apt.untar(step, next(file for file in files if ".orig.tar." in file.name
                                 and file.suffix != ".asc"), source)
            apt.untar(step, next(file for file in files if ".debian.tar." in file.name),
                      fresh(source / "debian"))
        for patch in PATCHES:
            step.run("patch", "-p1", "-i", f"debian/patches/{patch}.patch", cwd=source)

    return Source(cached(home / "src", SUITE, "fetching QEMU", fetch), home, SUITE)


def _copied(tree: Source) -> Source:
    """The device has to be added to the tree, and the user's own must stay as it is."""
    def copy(step: Step) -> None:
        step.run("cp", "-a", f"{tree.path}/.", fresh(tree.home / "src"))

    return Source(cached(tree.home / "src", tree.key, "copying QEMU_SRC", copy), tree.home,
                  tree.key)


def _meson() -> dict[str, str]:
    """The environment that gives QEMU a newer Meson than Debian 12's."""
    if not shutil.which("apt-get"):
        return {}
    folder = CACHE / "qemu/meson"

    def fetch(step: Step) -> None:
        with apt.download(step, SUITE, apt.host_architecture(), "download", "meson") as (deb,):
            apt.unpack(step, deb, fresh(folder))

    cached(folder, SUITE, "fetching Meson", fetch)
    return {"PATH": f"{folder}/usr/bin:{os.environ['PATH']}",
            "PYTHONPATH": f"{folder}/usr/lib/python3/dist-packages"}


def program() -> Path:
    """One build folder serves every checkout; each version of the device gets its own binary."""
    tree = own_tree("QEMU_SRC", "qemu", "hw/arm/virt.c")
    source, env = _copied(tree) if tree else _debian_source(), _meson()
    build, key = source.home / "build", digest(source.key, DEVICES, *OPTIONS)
    binary = source.home / f"bin/{PROGRAM}-{digest(key, *GLUE)}"
    title = "building QEMU, which takes about 3 minutes on two cores the first time"

    def configure(step: Step) -> None:
        update(source.path / "configs/devices/aarch64-softmmu/rig.mak", DEVICES.encode())
        step.run(source.path / "configure", f"--python={sys.executable}", *OPTIONS,
                 cwd=fresh(build), env=env)

    def link(step: Step) -> None:
        with locked(source.home / "glue.lock", title):
            rules = source.path / "hw/misc/meson.build"
            update(rules, rules.read_bytes().removesuffix(GLUE_RULE) + GLUE_RULE)
            for file in GLUE:
                update(rules.with_name(file.name), file.read_bytes())
            cached(build, key, "configuring QEMU", configure)
            step.run("ninja", f"-j{JOBS}", PROGRAM, cwd=build, env=env)
            step.run("strip", "-o", binary, build / PROGRAM)

    return cached(binary, key, title, link)
