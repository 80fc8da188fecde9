# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The PKGBUILD through the real makepkg and pacman, with Debian's compiler and libraries."""

import os
import shutil
import sys
from types import SimpleNamespace

import common
import pytest
from anerig.paths import TOP
from common import attempt, call

OTHER = """pkgname=omarchy-ane-dkms pkgver=0.4.8 pkgrel=1 arch=(any)
package() { :; }
"""


def makepkg(folder):
    """It is for an ordinary user, and takes its flags from its configuration alone."""
    (folder / "makepkg.conf").write_text(
        f"source /etc/makepkg.conf\nCFLAGS='{common.FLAGS}'\nCXXFLAGS=$CFLAGS\nPKGEXT=.pkg.tar\n")
    call("unshare", "--map-user=65534", "--map-group=65534", "makepkg", "--nodeps", "--config",
         folder / "makepkg.conf", cwd=folder, FAKEROOTDONTTRYCHOWN=1,
         PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    return sorted(folder.glob("*.pkg.tar"))


def pacman(root, *arguments, run=call):
    """The root has no shell for scriptlets."""
    (root / "db").mkdir(parents=True, exist_ok=True)
    changes = ["--noconfirm", "--noscriptlet"] if arguments[0][:2] in ("-U", "-R") else []
    return run("unshare", "--map-root-user", "pacman", "--config=/dev/null", f"--root={root}",
               f"--dbpath={root}/db", f"--logfile={root}/db/log", f"--hookdir={root}/db",
               f"--cachedir={root}/db", *arguments, *changes)


@pytest.fixture(name="built", scope="module")
def built_fixture(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("arch")
    version = common.clone(scratch / "checkout")
    call("make", "pkgbuild", cwd=scratch / "checkout")
    assert "SKIP" not in (scratch / "checkout/build/pkgbuild/PKGBUILD").read_text()
    packages = [shutil.move(file, scratch) for file in makepkg(scratch / "checkout/build/pkgbuild")]
    shutil.rmtree(scratch / "checkout")
    return SimpleNamespace(version=version, packages=packages)


def test_install_run_and_remove(built, tmp_path):
    root = tmp_path / "root"
    pacman(root, "-Udd", *built.packages)
    assert pacman(root, "-Q") == f"ane {built.version}-1\nane-dkms {built.version}-1\n"
    common.check_parts([file.removeprefix(str(root)) for file in pacman(root, "-Qlq").split()])
    assert call(root / "usr/bin/anectl", "--version") == f"anectl {built.version}\n"
    assert f"/usr/src/ane-{built.version}/dkms.conf\n" in pacman(root, "-Qlq", "ane-dkms")

    (site,) = root.glob("usr/lib/python3*/*-packages")
    for command in (common.BY_ANECTL, (sys.executable, *common.BY_PYTHON)):
        common.check_onnx(tmp_path, lambda: call(*command, cwd=tmp_path, PYTHONPATH=site,
                                                 PATH=f"{root}/usr/bin:{os.defpath}"))

    pacman(root, "-R", "ane", "ane-dkms")
    assert os.listdir(root) == ["db"]


def test_removal_takes_what_anectl_wrote(built):
    script = call("tar", "-xOf", built.packages[0], ".INSTALL")
    common.check_removal(script)
    assert script == (TOP / "packaging/arch/ane.install").read_text()


def test_it_conflicts_with_the_other_ane_module(built, tmp_path):
    (tmp_path / "PKGBUILD").write_text(OTHER)
    pacman(tmp_path / "root", "-U", *makepkg(tmp_path))
    result = pacman(tmp_path / "root", "-U", built.packages[1], "--assume-installed=dkms",
                    run=attempt)
    assert result.returncode and "are in conflict" in result.stdout + result.stderr, result
