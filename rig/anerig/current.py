# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Clean roots of Debian's next release, for the host's architecture. Entering one needs root."""

import datetime
import re
import shutil
from pathlib import Path

from . import apt
from .paths import CACHE, TOP
from .steps import Argument, Step, cached, capture, digest, fresh, update

SUITE = "forky"
# The suite moves, and drops the libraries that an older root would build against.
TODAY = datetime.date.today().isoformat()

# fmt breaks its users more often than the others, so it is the newest that Debian has anywhere.
NEWER_SUITES = ("sid", "experimental")
PREFERENCES = f"""\
Package: libfmt*
Pin: version *
Pin-Priority: 990

Package: *
Pin: release n={NEWER_SUITES[0]}
Pin-Priority: 1
"""
# Beside the packages' Build-Depends: a second compiler, git for "make deb", and what only the unit
# tests need.
EXTRAS = ("clang", "git", "librapidcheck-dev", "libssl-dev")
CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"

# The mounts end with the command. There is no /sys, and /dev has only what mmdebstrap put there.
ENTER = """
mount -t proc proc "$0/proc" && mount --bind "$1" "$0/mnt" && shift &&
exec setpriv --bounding-set -sys_module chroot "$0" env -i -C /mnt HOME=/root LANG=C.UTF-8 \
    PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
"""


def inside(root: Path, work: Path, *command: Argument) -> list[Argument]:
    """A command line that runs `command` in the root's /mnt, which is `work`.

    It may begin with VARIABLE=VALUE. It can't load a module, and leaves no process behind.
    """
    return ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, root, work, *command]


def _apt_settings() -> bytes:
    """How the host reaches and trusts its mirror."""
    host = re.findall(rb"^Acquire::(?:Check-|https?::).*\n", capture("apt-config", "dump"), re.M)
    return b"".join(host) + b"""
        Acquire::Languages "none";
        Acquire::Retries "3";
        APT::Get::Assume-Yes "true";
        APT::Install-Recommends "false";
        APT::Update::Error-Mode "any";
        Dpkg::Options { "--force-unsafe-io"; };
        Dpkg::Use-Pty "false";
    """


def minimal() -> Path:
    """The essential packages and apt, with its lists. Work in a copy."""
    root = CACHE / "current/minimal"

    def make(step: Step) -> None:
        mirror, settings = apt.mirror(), root.with_name("apt.conf")
        update(settings, _apt_settings())
        # A run that is killed must leave no mount in the root, which the next one deletes.
        step.run("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=apt",
                 f"--aptopt={settings}", f"--keyring={apt.KEYRING}", "--skip=cleanup/apt/lists",
                 SUITE, fresh(root), mirror)
        update(root / "etc/apt/sources.list", "".join(
            f"deb {mirror} {suite} main\n" for suite in (SUITE, *NEWER_SUITES)).encode())
        update(root / "etc/apt/preferences", PREFERENCES.encode())
        if mirror.startswith("https:"):
            update(root / CERTIFICATES, Path("/", CERTIFICATES).read_bytes())
        step.run(*inside(root, root / "tmp", "apt-get", "update"))

    return cached(root, digest(SUITE, TODAY, PREFERENCES), f"installing Debian {SUITE}", make)


def builder() -> Path:
    """With what debian/control declares that the build needs. Write only to its /mnt."""
    base, root, control = minimal(), CACHE / "current/builder", TOP / "debian/control"

    def make(step: Step) -> None:
        step.run("cp", "-aT", "--reflink=auto", base, fresh(root))
        shutil.copy(control, fresh(root / "tmp/debian"))
        step.run(*inside(root, root / "tmp", "apt-get", "build-dep", "./"))
        step.run(*inside(root, root / "tmp", "apt-get", "install", *EXTRAS))
        step.run(*inside(root, root / "tmp", "apt-get", "clean"))

    needs = control.read_text().partition("\n\n")[0]
    return cached(root, digest(SUITE, TODAY, PREFERENCES, needs, *EXTRAS),
                  "installing current compilers and libraries", make)
