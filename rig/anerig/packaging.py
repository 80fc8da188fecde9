# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The source archive, the packages, make kselftest-install, and the DKMS that the tests use."""

import hashlib
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from . import apt, checkout, debian
from .paths import BUILD, CACHE, LOGS, TOP
from .steps import JOBS, Argument, RigError, Step, cached, capture, fresh

# Debian 12's own DKMS is older than Fedora's.
DKMS_SUITE = "trixie"
COLLECTION = "libexec/kselftests/drivers/accel/ane"


def archive(folder: Path) -> Path:
    return Path(os.fsdecode(capture(sys.executable, TOP / "packaging/dist.py", folder)).strip())


def rpms(folder: Path, *options: Argument) -> list[Path]:
    """Build the source package and all the others from the source archive."""
    source = archive(fresh(folder) / "SOURCES")
    # On Debian, RPM's database knows nothing of what is installed.
    foreign = ["--nodeps", "--dbpath", f"{folder}/db"] if shutil.which("dpkg-query") else []
    with Step("building the RPM packages", LOGS / "rpmbuild.log") as step:
        step.run("rpmbuild", "-ta", *foreign, "--define", f"_topdir {folder}", *options, source,
                 env={"RPM_BUILD_NCPUS": JOBS})
    return sorted(folder.glob("*RPMS/**/*.rpm"))


def debs(folder: Path) -> list[Path]:
    """Build Debian's packages from the source archive."""
    if not shutil.which("dpkg-buildpackage"):
        raise RigError("that needs dpkg-buildpackage. Run: sudo apt build-dep ./")
    options = f"parallel={JOBS} noautodbgsym {os.environ.get('DEB_BUILD_OPTIONS', '')}"
    with Step("building the Debian packages", LOGS / "dpkg-buildpackage.log") as step:
        apt.untar(step, archive(fresh(folder)), fresh(folder / "source"))
        step.run("dpkg-buildpackage", "--build=binary", "--no-sign", cwd=folder / "source",
                 env={"DEB_BUILD_OPTIONS": options})
    return sorted(folder.glob("*.deb"))


def pkgbuild(folder: Path) -> Path:
    """Write all that makepkg needs."""
    source = archive(fresh(folder))
    top = source.name.removesuffix(".tar.gz")
    capture("tar", "--no-same-owner", "--strip-components=3", "-xf", source, "-C", folder,
            f"{top}/packaging/arch")
    recipe, checksum = folder / "PKGBUILD", hashlib.sha256(source.read_bytes()).hexdigest()
    recipe.write_text(recipe.read_text().replace("sha256sums=(SKIP)", f"sha256sums=({checksum})"))
    return recipe


def install_kselftests(target: Path) -> Path:
    """Static arm64 programs. An arm64 machine that is not the rig's Debian may have no static
    libraries, and builds them for itself."""
    with tempfile.TemporaryDirectory() as stage:
        install = ("--component", "selftests", "--prefix", stage)
        if (platform.machine() == "aarch64"
                and platform.freedesktop_os_release().get("VERSION_CODENAME") != debian.SUITE):
            checkout.host("all", ANE_SELFTESTS="ON")
            capture("cmake", "--install", BUILD, *install)
        else:
            with checkout.cross("all") as step:
                step.run("cmake", "--install", checkout.CROSS, *install)
        capture(sys.executable, TOP / "packaging/kselftest/layout.py", Path(stage, COLLECTION),
                target)
    return target / "run_kselftest.sh"


def dkms() -> Path:
    """The program, unpacked in the cache. Installing it would hook the host's kernel updates."""
    folder = CACHE / "dkms"

    def fetch(step: Step) -> None:
        with apt.download(step, DKMS_SUITE, apt.host_architecture(), "download", "dkms") as (deb,):
            apt.unpack(step, deb, fresh(folder))

    return cached(folder, DKMS_SUITE, "fetching DKMS", fetch) / "usr/sbin/dkms"
