# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The guest's kernels, and the other trees that the module is compiled against."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import apt
from .paths import CACHE, CROSS_COMPILE, RIG
from .steps import JOBS, Argument, RigError, Step, cached, capture, digest, fresh

SERIES = "7.3"
OLDEST_SERIES = "7.1"
SUITE = "trixie-backports"
# The kernel refuses Debian 12's default Clang as too old.
LLVM = Path("/usr/lib/llvm-19/bin")
MAKE = ("make", f"-j{JOBS}", "ARCH=arm64", f"CROSS_COMPILE={CROSS_COMPILE}")


@dataclass(frozen=True)
class Source:
    """A source tree, the cache folder for what is built from it, and a key for its content."""

    path: Path
    home: Path
    key: str


@dataclass(frozen=True)
class Kernel:
    source: Source
    build: Path
    key: str
    # What make needs to use the kernel's own compiler.
    variables: tuple[str, ...] = ()

    @property
    def make(self) -> list[Argument]:
        return [*MAKE, *self.variables, "-C", self.build]

    @property
    def release(self) -> str:
        return (self.build / "include/config/kernel.release").read_text().strip()

    @property
    def image(self) -> Path:
        return self.build / "arch/arm64/boot/Image"

    @property
    def dart(self) -> Path:
        """Mainline's apple-dart."""
        return self.build / "drivers/iommu/apple-dart.ko"

    @property
    def boot_modules(self) -> list[Path]:
        """What must be loaded, in this order, before the root can be mounted."""
        return []

    @property
    def base_modules(self) -> list[Path]:
        """The same for what our modules and tests need."""
        return []


def own_tree(variable: str, name: str, landmark: str) -> Source | None:
    """The tree that an environment variable names. Any edit in it changes its key."""
    if not os.environ.get(variable):
        return None
    path = Path(os.environ[variable]).resolve()
    if not (path / landmark).exists():
        raise RigError(f"{variable}={path} is not a {name} source tree: it has no {landmark}")
    files = capture("find", path, "-name", ".git", "-prune", "-o", "-name", "__pycache__", "-prune",
                    "-o", "-type", "f", "-printf", "%P %T@\n")
    return Source(path, CACHE / f"{name}-{digest(str(path))}", digest(*sorted(files.splitlines())))


def require_plain(path: Path, remedy: str) -> Path:
    if re.search(r"[\s:,$#%'\"()&;]", str(path)):
        raise RigError(f"Kbuild cannot work in {path}, for its spaces or punctuation: {remedy}")
    return path


def unpack_source(step: Step, series: str, folder: Path) -> str:
    """The newest of a series that Debian has. Returns the package's version."""
    package = f"linux-source-{series}"
    with apt.download(step, SUITE, apt.host_architecture(), "download", package) as (deb,):
        apt.unpack(step, deb, deb.parent)
        apt.untar(step, deb.parent / f"usr/src/{package}.tar.xz", fresh(folder))
        return capture("dpkg-deb", "--field", deb, "Version").decode().strip()


def _unpack_oldest(step: Step, folder: Path) -> None:
    """Only the source package is left of an old series. If even that is gone, take the next."""
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    versions = [version for version in apt.source_versions(step, SUITE, "linux")
                if numbers(version) >= numbers(OLDEST_SERIES)]
    if not versions:
        raise RigError(f"{SUITE} has no source of Linux {OLDEST_SERIES} or later")
    series = min(map(numbers, versions))[:2]
    newest = max((version for version in versions if numbers(version)[:2] == series), key=numbers)
    with apt.download(step, SUITE, apt.host_architecture(), "source", "--download-only",
                      f"linux={newest}") as files:
        apt.untar(step, next(file for file in files if file.name.endswith(".orig.tar.xz")),
                  fresh(folder))


def _fetched(series: str, unpack: Callable[[Step, Path], object]) -> Source:
    require_plain(CACHE, "set ANE_CACHE")
    home, key = CACHE / f"linux-{series}", f"linux-source-{series}"

    def fetch(step: Step) -> None:
        # Whatever was built from an earlier download is older than the new files only by luck.
        for stamp in home.glob("*.stamp"):
            stamp.unlink()
            fresh(stamp.with_suffix(""))
        unpack(step, home / "src")

    return Source(cached(home / "src", key, f"fetching Linux {series}", fetch), home, key)


@functools.cache
def source() -> Source:
    return (own_tree("KERNEL_SRC", "linux", "arch/arm64/boot/dts/apple")
            or _fetched(SERIES, lambda step, folder: unpack_source(step, SERIES, folder)))


def _settings(*fragments: str) -> list[str]:
    text = "".join((RIG / f"kernel/{name}.config").read_text() for name in fragments)
    return re.findall(r"^(?:CONFIG_\w+=.*|# CONFIG_\w+ is not set)$", text, re.M)


def _build(tree: Source, name: str, settings: list[str], targets: list[str], title: str,
           *variables: str) -> Kernel:
    build = tree.home / name
    make: list[Argument] = [*MAKE, *variables, "-C", tree.path, f"O={build}"]

    def compile_kernel(step: Step) -> None:
        build.mkdir(parents=True, exist_ok=True)
        (build / "rig.config").write_text("\n".join(settings) + "\n")
        step.run(*make, "tinyconfig")
        step.run(tree.path / "scripts/kconfig/merge_config.sh", "-m", ".config", "rig.config",
                 cwd=build)
        step.run(*make, "olddefconfig")
        step.run(*make, *targets)

    compiler = capture(f"{CROSS_COMPILE}gcc", "-dumpfullversion")
    key = digest(tree.key, compiler, *settings, *targets, *variables)
    return Kernel(tree, cached(build, key, title, compile_kernel), key, variables)


def guest(flavour: str) -> Kernel:
    return _build(source(), flavour, _settings("common", flavour), ["Image", "modules"],
                  f"building the {flavour} kernel, which takes about 6 minutes on two cores")


def _oldest_by_clang(name: str, targets: list[str], title: str) -> Kernel:
    return _build(_fetched(OLDEST_SERIES, _unpack_oldest), name, _settings("common", "release"),
                  targets, title, f"LLVM={LLVM}/")


def oldest() -> Kernel:
    """The oldest supported series, prepared for compiling modules, but not built."""
    return _oldest_by_clang("headers-llvm", ["modules_prepare"],
                            f"preparing Linux {OLDEST_SERIES}'s headers")


def oldest_guest() -> Kernel:
    # Clang is in this group.
    apt.install_host("check")
    return _oldest_by_clang("release-llvm", ["Image", "modules"],
                            f"building Linux {OLDEST_SERIES} with Clang, which takes about 8 "
                            "minutes on two cores")


def small_pages() -> Kernel:
    """Headers of a kernel with 4 KiB pages, which the driver must refuse."""
    settings = [line for line in _settings("common", "release") if "CONFIG_ARM64_" not in line]
    return _build(source(), "headers-4k", [*settings, "CONFIG_ARM64_4K_PAGES=y"],
                  ["modules_prepare"], "preparing the headers of a kernel with 4 KiB pages")
