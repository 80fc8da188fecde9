# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's own arm64-16k kernel and headers, with the compiler that they were made with.

Its configuration has neither accel devices nor Apple's chips. DRM is a module there, so what is
missing is built from its source as modules, and the image stays as it is.
"""

import functools
import lzma
import re
import shutil
from pathlib import Path

from . import apt, kernel
from .kernel import MAKE, Kernel, Source
from .paths import CACHE, CROSS_COMPILE, RIG
from .steps import RigError, Step, cached, digest, fresh, update

SERIES = "7.2"
FLAVOUR = "arm64-16k"
TOOLS_SUITE = "trixie"
# Raise this when the same packages give another tree.
RECIPE = "1"
HOME = CACHE / f"debian-{SERIES}"
ADDITIONS = RIG / "kernel/debian"

BOOT_MODULES = ("virtio_mmio", "netfs", "9pnet", "9pnet_virtio", "9p")
DRM_MODULES = ("drm_kms_helper", "drm_shmem_helper", "gpu-sched", "vgem")
# These would need pahole, Rust, and a key that DKMS makes outside its tree.
NOT_FOR_MAKE = "DEBUG_INFO|DEBUG_INFO_BTF_MODULES|DRM_PANIC_SCREEN_QR_CODE|MODULE_SIG_HASH"
# The image's own functions for page tables know no DART, so ours get other names.
DEFINITIONS = """
#define CONFIG_DRM_ACCEL 1
#undef CONFIG_DRM_PANIC_SCREEN_QR_CODE
#define alloc_io_pgtable_ops dart_alloc_io_pgtable_ops
#define free_io_pgtable_ops dart_free_io_pgtable_ops
"""


class DebianKernel(Kernel):
    @property
    def image(self) -> Path:
        return self.build / "vmlinuz.unsigned"

    @property
    def dart(self) -> Path:
        return HOME / "added/apple-dart.ko"

    @property
    def boot_modules(self) -> list[Path]:
        return [self.build / f"{name}.ko" for name in BOOT_MODULES]

    @property
    def base_modules(self) -> list[Path]:
        return [*(HOME / f"added/{name}.ko" for name in ("apple-pmgr", "dart-pgtable", "drm")),
                *(self.build / f"{name}.ko" for name in DRM_MODULES)]


def _only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise RigError(f"Debian's kernel packages hold {len(found)} of {pattern}, and not one")
    return found[0]


def _append(file: Path, text: str) -> None:
    with open(file, "a") as end:
        end.write(text)


def _unpack_kernel(step: Step, version: str, root: Path) -> None:
    """Debian's package names change with each upload, so they are found by their version."""
    def named(pattern: str) -> str:
        exact = re.sub(r"[.+]", r"[\g<0>]", version).replace("~", ".")
        return f'?narrow(?version("^{exact}$"),?name("^linux-{pattern}$"))'

    with apt.download(step, kernel.SUITE, "arm64", "download", named("headers-.*-common"),
                      named(f"(base|binary-unsigned|headers|modules)-[0-9].*-{FLAVOUR}")) as debs:
        for deb in debs:
            apt.unpack(step, deb, root)
    with apt.download(step, kernel.SUITE, apt.host_architecture(), "download",
                      named("kbuild-[0-9].*")) as (deb,):
        apt.unpack(step, deb, root)


def _unpack_tools(step: Step, compiler: str, root: Path) -> None:
    """They need a newer C library than the host's, so each is pointed at its own."""
    with apt.download(step, TOOLS_SUITE, apt.host_architecture(), "install", "--download-only",
                      f"{compiler}-{CROSS_COMPILE.rstrip('-')}", "libelf1t64") as debs:
        for deb in debs:
            apt.unpack(step, deb, root)
    loader = _only(root, "usr/lib/*-linux-gnu/ld-linux*")
    for pattern in (f"bin/{CROSS_COMPILE}*", "libexec/gcc*/**/*", "lib/linux-kbuild-*/**/*"):
        for file in (root / "usr").glob(pattern):
            if file.is_file() and not file.is_symlink():
                with open(file, "rb") as program:
                    head = program.read(4096)
                if head.startswith(b"\x7fELF") and loader.name.encode() in head:
                    step.run("patchelf", "--set-interpreter", loader, "--force-rpath",
                             "--set-rpath", loader.parent, file)


def _fetch(step: Step) -> None:
    root = fresh(HOME / "root")
    fresh(HOME / "added")
    _unpack_kernel(step, kernel.unpack_source(step, SERIES, HOME / "src"), root)
    headers = _only(root, f"usr/src/linux-headers-*-{FLAVOUR}")
    variables = headers / ".kernelvariables"
    _unpack_tools(step, re.findall(r"gcc-\d+", variables.read_text())[0], root)

    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))
    _append(variables, f"override CROSS_COMPILE = {root}/usr/bin/{CROSS_COMPILE}\n")
    settings = headers / "include/config/auto.conf"
    settings.write_text(re.sub(f"(?m)^CONFIG_({NOT_FOR_MAKE})=.*\n", "", settings.read_text())
                        + "CONFIG_DRM_ACCEL=y\n")
    _append(headers / "include/generated/autoconf.h", DEFINITIONS)

    modules = _only(root, "usr/lib/modules/*")
    for file in (*modules.glob("modules.*"), modules / "vmlinuz.unsigned"):
        file.rename(headers / file.name)
    for name in BOOT_MODULES + DRM_MODULES:
        packed = _only(modules, f"kernel/**/{name}.ko.xz")
        (headers / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    (headers / "include/config/kernel.release").write_text(f"{modules.name}\n")
    shutil.rmtree(modules)
    shutil.copy(headers / "Module.symvers", headers / "Module.symvers.debian")


def _add_modules(step: Step, source: Path, headers: Path) -> None:
    folder, drivers = HOME / "added", source / "drivers"
    for file in (*ADDITIONS.iterdir(), *drivers.glob("gpu/drm/drm_*.[ch]"),
                 drivers / "accel/drm_accel.c", drivers / "iommu/apple-dart.c"):
        update(folder / file.name, file.read_bytes())
    rules = (drivers / "gpu/drm/Makefile").read_text().replace("\\\n", " ")
    objects = re.findall(r"^drm-(?:y|\$\(\w+\))\s.*\n", rules, re.M)
    (folder / "drm.mk").write_text("".join(objects).replace("../../accel/", ""))

    symbols = headers / "Module.symvers"
    shutil.copy(headers / "Module.symvers.debian", symbols)
    step.run(*MAKE, "-C", headers, f"M={folder}", f"DRIVERS={drivers}", "modules")
    known = {line.split()[1] for line in symbols.read_text().splitlines()}
    added = (folder / symbols.name).read_text().splitlines(keepends=True)
    _append(symbols, "".join(line for line in added if line.split()[1] not in known))


@functools.cache
def get() -> Kernel:
    kernel.require_plain(CACHE, "set ANE_CACHE")
    root = cached(HOME / "root", RECIPE, f"fetching Debian's Linux {SERIES}", _fetch)
    headers = _only(root, f"usr/src/linux-headers-*-{FLAVOUR}")
    source = Source(HOME / "src", HOME, digest(RECIPE, headers.name))
    key = digest(source.key, str((headers / "Makefile").stat().st_mtime_ns),
                 *sorted(ADDITIONS.iterdir()))
    cached(HOME / "added", key, "building the modules that Debian's kernel lacks",
           lambda step: _add_modules(step, source.path, headers))
    return DebianKernel(source, headers, key)
