# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What is built from the checkout's own sources, all of it under build/."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import debian
from .kernel import Kernel, require_plain
from .paths import BUILD, CROSS_COMPILE, LOGS, RIG, TOP
from .steps import JOBS, Step, cached, capture, digest, locked, update

CROSS = BUILD / "arm64"
MODEL = BUILD / "lib/libane_model.so"
FIRMWARE = BUILD / "share/ane/firmware"

MODULE_SOURCES = ("Kbuild", "VERSION", "drivers", "dts", "include/uapi", "packaging/version.sh")
KBUILD_PRODUCT = re.compile(
    r"\..*|.*\.(o|ko|mod|mod\.c|dtbo|dtbo\.S|bin|gcno|pyc)|modules\.order|Module\.symvers")


def version() -> str:
    return capture(TOP / "packaging/version.sh").decode().strip()


def _cmake(step: Step, folder: Path, settings: Mapping[str, str], targets: Sequence[str]) -> None:
    """Configure only for a setting that differs, so that a developer's own choices stay."""
    cache = folder / "CMakeCache.txt"
    known = cache.read_text() if cache.exists() else ""
    current = dict(re.findall(r"^(\w+):\w+=(.*)$", known, re.M))
    generated = any((folder / name).exists() for name in ("build.ninja", "Makefile"))
    if not generated or not settings.items() <= current.items():
        step.run("cmake", "-S", TOP, "-B", folder, *([] if known else ["-G", "Ninja"]),
                 *(f"-D{name}={value}" for name, value in settings.items()))
    if targets:
        step.run("cmake", "--build", folder, "-j", JOBS, "--target", *targets)


def host(*targets: str, **settings: str) -> None:
    title = f"building for the host: {', '.join(targets) or 'configuration'}"
    with locked(BUILD / "host.lock", "building for the host"):
        with Step(title, LOGS / "build-host.log") as step:
            _cmake(step, BUILD, settings, targets)


def host_tests(*targets: str) -> None:
    host(*targets, ANE_MODEL="ON", ANE_TESTS="ON")


@contextmanager
def cross(*targets: str) -> Iterator[Step]:
    """Build for the guest, and keep other runs from changing the result while it is used."""
    sysroot = debian.sysroot()
    title = "building the guest's programs"
    with locked(BUILD / "arm64.lock", title), Step(title, LOGS / "build-arm64.log") as step:
        # CMake cannot follow a change of sysroot.
        cache = CROSS / "CMakeCache.txt"
        if cache.exists() and f"={sysroot}\n" not in cache.read_text():
            shutil.rmtree(CROSS)
        settings = {"ANE_SELFTESTS": "ON", "ANE_STATIC_SELFTESTS": "ON",
                    "ANE_SYSROOT": str(sysroot),
                    "CMAKE_TOOLCHAIN_FILE": str(TOP / "cmake/Guest.cmake"),
                    "CMAKE_INSTALL_PREFIX": "/usr", "CMAKE_INSTALL_LIBDIR": "lib"}
        _cmake(step, CROSS, settings, targets)
        yield step


def guest_init() -> Path:
    source, header = RIG / "guest/init.cpp", TOP / "model/include/ane_control.h"
    program = BUILD / "guest/init"

    def build(step: Step) -> None:
        step.run(f"{CROSS_COMPILE}g++", "-std=c++20", "-O1", "-Wall", "-Wextra", "-static", "-s",
                 f"-I{header.parent}", "-o", program, source)

    return cached(program, digest(source, header), "building the guest's init", build)


def sources(top: Path, names: Iterable[str]) -> dict[Path, Path]:
    """The source files at or under these names, by their path from `top`."""
    found = [file for name in names for file in (top / name, *sorted((top / name).rglob("*")))]
    return {file.relative_to(top): file for file in found
            if file.is_file() and not KBUILD_PRODUCT.fullmatch(file.name)}


def mirror(files: Mapping[Path, Path], folder: Path) -> None:
    """Make a folder of links to the sources.

    Kbuild's MO= would do, but that it refuses a tree in which `make` has been run.
    """
    for link in list(folder.rglob("*")):
        if link.is_symlink() and files.get(link.relative_to(folder)) != link.readlink():
            link.unlink()
    for name, file in files.items():
        if not os.path.lexists(folder / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(file)


def module_folder(kernel: Kernel, name: str) -> Path:
    modules = require_plain(BUILD / "modules", "move the checkout")
    return modules / f"{kernel.source.home.name}-{kernel.build.name}" / name


def _key(kernel: Kernel, files: Mapping[Path, Path]) -> str:
    return digest(kernel.key, str(kernel.build), *map(str, files), *files.values())


def driver(kernel: Kernel, gcov: bool = False) -> Path:
    """The folder that holds ane.ko and ane_overlay.ko, somewhere beneath it."""
    folder = module_folder(kernel, "driver-gcov" if gcov else "driver")
    files = sources(TOP, MODULE_SOURCES)

    def build(step: Step) -> None:
        mirror(files, folder)
        step.run(*kernel.make, f"M={folder}", *(["ANE_GCOV=1"] if gcov else []), "modules")

    return cached(folder, f"{_key(kernel, files)} {version()}", "building the driver", build)


def rig_modules(kernel: Kernel) -> Path:
    """The folder that holds rig_support.ko, and apple-dart.ko with runtime PM."""
    folder = module_folder(kernel, "rig")
    files = sources(RIG / "modules", ["."])

    def build(step: Step) -> None:
        mirror(files, folder)
        for name in ("apple-dart.c", "dma-iommu.h"):
            update(folder / name, (kernel.source.path / "drivers/iommu" / name).read_bytes())
        # An Asahi tree given as KERNEL_SRC has the real thing.
        if "pm_runtime_" not in (folder / "apple-dart.c").read_text():
            step.run("patch", "-p1", "-i", RIG / "modules/apple-dart-runtime-pm.patch", cwd=folder)
        step.run(*kernel.make, f"M={folder}", "modules")

    return cached(folder, _key(kernel, files), "building the rig's modules", build)
