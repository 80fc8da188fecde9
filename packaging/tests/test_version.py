# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""One version, wherever the sources came from. The tests of each package ask its programs."""

import re
import shutil
import sys

import pytest
from anerig.paths import TOP
from common import call, clone, commit

RELEASE = (TOP / "VERSION").read_text().strip().partition("+")[0]


def version(top):
    return call("sh", top / "packaging/version.sh").strip()


@pytest.fixture(name="small")
def small_fixture(tmp_path):
    """Only the files that make the version."""
    top = tmp_path / "a checkout"
    (top / "packaging").mkdir(parents=True)
    (top / "VERSION").write_text(f"{RELEASE}\n")
    shutil.copy(TOP / ".gitattributes", top)
    shutil.copy(TOP / "packaging/version.sh", top / "packaging")
    return top


def test_a_checkout_names_its_commit_and_says_if_it_has_changed(small):
    expected = commit(small)
    (small / "untracked").touch()
    assert call("sh", small / "packaging/version.sh", TZ="AAA-9") == f"{expected}\n"
    (small / ".gitattributes").write_text("")
    assert version(small) == f"{expected}.dirty"


def test_an_archive_from_git_names_its_commit_even_inside_another_repository(small, tmp_path):
    expected = commit(small)
    call("git", "archive", "--prefix=unpacked/", "-o", tmp_path / "a.tar", "HEAD", cwd=small)
    call("tar", "-xf", tmp_path / "a.tar", cwd=small)
    commit(small, "2021-01-01T00:00:00Z")
    assert version(small / "unpacked") == expected


def test_a_bare_copy_names_the_release_alone(small):
    assert version(small) == RELEASE


def test_the_source_archive_states_it_in_every_recipe(tmp_path):
    expected = clone(tmp_path / "checkout")
    archive = call(sys.executable, tmp_path / "checkout/packaging/dist.py", tmp_path).strip()
    call("tar", "-xf", archive, cwd=tmp_path)
    top = tmp_path / f"ane-{expected}"
    assert version(top) == expected
    for file, line in (("dkms.conf", f'PACKAGE_VERSION="{expected}"'),
                       ("packaging/ane.spec", f"Version:        {expected}"),
                       ("packaging/arch/PKGBUILD", f"pkgver={expected}")):
        assert line in (top / file).read_text().splitlines()
    assert call("dpkg-parsechangelog", "-S", "Version", cwd=top) == f"{expected}\n"


def test_a_later_commit_is_an_upgrade_whatever_its_hash():
    order = ["1.0.0", RELEASE, f"{RELEASE}+20200102020405.gffffffffffff",
             f"{RELEASE}+20200102020406.g000000000000"]
    for old, new in zip(order, order[1:]):
        call("dpkg", "--compare-versions", old, "lt", new)
        assert call("rpm", "--eval", f"%{{lua: print(rpm.vercmp('{old}', '{new}'))}}") == "-1\n"
        assert call("vercmp", old, new) == "-1\n"


def test_the_release_begins_with_the_version_that_the_driver_logs():
    driver = (TOP / "drivers/accel/ane/ane_drv.c").read_text()
    assert re.findall(r"\.m(?:aj|in)or = (\d+)", driver) == RELEASE.split(".")[:2]
    assert f'PACKAGE_VERSION="{RELEASE}' in (TOP / "dkms.conf").read_text()
