# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian packages: installed on the host, or fetched through a private apt configuration."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .paths import CACHE, RIG
from .steps import Argument, RigError, Step, capture, fresh, locked, say, scratch

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
TRIXIE_KEY = KEYRING.with_name("debian-archive-trixie-automatic.gpg")


def host_packages(group: str) -> list[str]:
    """The packages of a group of packages.txt, and of the groups above it."""
    packages, reached = [], False
    for line in (RIG / "packages.txt").read_text().splitlines():
        if heading := re.match(r"# group (\w+)", line):
            if reached:
                break
            reached = heading[1] == group
        elif line.strip() and not line.startswith("#"):
            packages.append(line.strip())
    return packages


def _missing(packages: Sequence[str]) -> list[str]:
    query = subprocess.run(["dpkg-query", "-Wf", "${Package} ${db:Status-Status}\n", *packages],
                           capture_output=True, text=True, check=False)
    present = set(query.stdout.splitlines())
    if not TRIXIE_KEY.exists():
        present.discard("debian-archive-keyring installed")
    return [name for name in packages if f"{name} installed" not in present]


def install_host(group: str) -> None:
    """Install what is missing. On a host without apt that is up to the user."""
    packages = host_packages(group)
    if not shutil.which("apt-get") or not _missing(packages):
        return
    title = "installing host packages"
    with locked(CACHE / "packages.lock", title):
        if not (missing := _missing(packages)):
            return
        say(f"these host packages will be installed: {' '.join(missing)}")
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        # Ask for the password now, while the user can see the prompt.
        if sudo and (not shutil.which("sudo") or subprocess.call(["sudo", "true"])):
            raise RigError(f"that needs root. As root, run: apt-get install {' '.join(missing)}")
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q",
               "-o", "DPkg::Lock::Timeout=600", "-o", "Acquire::Retries=3"]
        with Step(title, CACHE / "packages.log") as step:
            try:
                step.run(*apt, "update")
            except RigError:
                say("apt-get update failed for some source; going on with the lists at hand")
            step.run(*apt, "install", "-y", "--no-install-recommends", "--no-remove", *missing)


def mirror() -> str:
    if not shutil.which("apt-get"):
        raise RigError("this host has no apt to fetch sources with; see Documentation/rig.rst")
    targets = capture("apt-get", "indextargets", "--no-release-info", "--format",
                      "$(REPO_URI) $(RELEASE) $(COMPONENT)").decode()
    mirrors = re.findall(r"^(\S+) (?:bookworm|trixie|(?:old)*stable) main$", targets, re.M)
    if not mirrors:
        raise RigError("apt's sources name no Debian mirror; see Documentation/rig.rst")
    # Other vendors' repositories also call their suite bookworm.
    return str(min(mirrors, key=lambda uri: not uri.endswith("/debian/")))


@contextmanager
def _private(step: Step, kind: str, suite: str, architecture: str) -> Iterator[Path]:
    """A folder with an apt.conf for one suite, and its lists. The host's apt state is untouched."""
    with scratch(CACHE / "apt") as state:
        files = fresh(state / "files")
        for folder in ("empty", "lists/partial"):
            fresh(state / folder)
        (state / "status").touch()
        trust = f"[signed-by={KEYRING}] " if KEYRING.exists() else ""
        (state / "sources.list").write_text(f"{kind} {trust}{mirror()} {suite} main\n")
        (state / "apt.conf").write_text(f"""
            #clear APT::Update::Post-Invoke;
            #clear APT::Update::Post-Invoke-Success;
            #clear APT::Default-Release;
            #clear APT::Architectures;
            #clear Acquire::IndexTargets::deb::DEP-11;
            APT::Architecture "{architecture}";
            APT::Architectures {{ "{architecture}"; }};
            APT::Install-Recommends "false";
            APT::Update::Error-Mode "any";
            Acquire::Languages "none";
            Acquire::Retries "3";
            Debug::NoLocking "true";
            Dir::Cache "{state}";
            Dir::Cache::archives "{files}";
            Dir::Etc::preferences "{state}/status";
            Dir::Etc::preferencesparts "{state}/empty";
            Dir::Etc::sourcelist "{state}/sources.list";
            Dir::Etc::sourceparts "{state}/empty";
            Dir::State "{state}";
            Dir::State::lists "{state}/lists";
            Dir::State::status "{state}/status";
        """)
        step.run("apt-get", "-q", "-c", state / "apt.conf", "update")
        yield state


@contextmanager
def download(step: Step, suite: str, architecture: str, *request: Argument) -> Iterator[list[Path]]:
    """The files that `apt-get REQUEST` fetches from a suite."""
    kind = "deb-src" if request[0] == "source" else "deb"
    with _private(step, kind, suite, architecture) as state:
        files = state / "files"
        step.run("apt-get", "-q", "-y", "-c", state / "apt.conf", *request, cwd=files)
        yield sorted(path for path in files.iterdir() if path.is_file() and path.name != "lock")


def source_versions(step: Step, suite: str, package: str) -> list[str]:
    with _private(step, "deb-src", suite, host_architecture()) as state:
        records = capture("apt-cache", "-c", state / "apt.conf", "showsrc", "--only-source",
                          package)
    return re.findall(r"^Version: (\S+)$", records.decode(), re.M)


def host_architecture() -> str:
    return capture("dpkg", "--print-architecture").decode().strip()


def unpack(step: Step, package: Path, folder: Path) -> None:
    """Unpack a .deb, through any links to folders that are already there."""
    archive = package.with_suffix(".tar")
    archive.write_bytes(capture("dpkg-deb", "--fsys-tarfile", package))
    step.run("tar", "--keep-directory-symlink", "--no-same-owner", "-xf", archive, "-C", folder)
    archive.unlink()


def untar(step: Step, archive: Path, folder: Path) -> None:
    """Unpack a source archive, less its top folder."""
    step.run("tar", "--no-same-owner", "--strip-components=1", "-xf", archive, "-C", folder)
