# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Write the source archive into a folder, and print its path. Needs only git and dtc.

The archive has no history, so its files hold the whole version, with the commit.
"""

import argparse
import email.utils
import gzip
import io
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
VERSION = subprocess.check_output(["sh", TOP / "packaging/version.sh"], text=True).strip()
NAME = f"ane-{VERSION}"
# So that DKMS can build the overlay module without dtc.
SHIPPED = "dts/overlays.bin_shipped"
# What comes before the version, in each file that states it.
STAMPS = {"VERSION": "", "dkms.conf": 'PACKAGE_VERSION="', "packaging/ane.spec": "Version: +",
          "packaging/arch/PKGBUILD": "pkgver="}
CHANGELOG = f"""\
ane ({VERSION}) unstable; urgency=medium

  * See CHANGELOG.md.

 -- The ane project <ane@invalid>  {{date}}
"""


def _git(*arguments: str) -> str:
    return os.fsdecode(subprocess.check_output(["git", *arguments], cwd=TOP))


def _sources(scratch: Path) -> tuple[list[str], int]:
    """The names of the files, and the time to give them all."""
    if (TOP / ".git").exists():
        names, time = _git("ls-files", "-z"), int(_git("log", "-1", "--format=%ct"))
    else:
        # An unpacked archive: all that .gitignore does not name.
        _git("init", "--quiet", "--bare", str(scratch / "git"))
        names = _git(f"--git-dir={scratch / 'git'}", f"--work-tree={TOP}", "ls-files", "-z",
                     "--others", "--exclude-standard")
        time = int((TOP / "VERSION").stat().st_mtime)
    return [name for name in names.split("\0") if (TOP / name).is_file()], time


def _content(name: str, file: Path) -> bytes:
    if name not in STAMPS:
        return file.read_bytes()
    text, count = re.subn(rf"(?m)^({STAMPS[name]})\d[\w.+]*", rf"\g<1>{VERSION}", file.read_text())
    if count != 1:
        raise SystemExit(f"{name} must state the version once")
    return text.encode()


def write(folder: Path) -> Path:
    """The same sources always give the same bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        names, time = _sources(scratch)
        subprocess.check_call(["sh", TOP / "dts/compile", "dtc", scratch / "overlays"])
        date = email.utils.formatdate(time).replace("-0000", "+0000")
        (scratch / "changelog").write_text(CHANGELOG.format(date=date))
        files = {name: TOP / name for name in names}
        files |= {SHIPPED: scratch / "overlays", "debian/changelog": scratch / "changelog"}

        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as archive:
            for name, file in sorted(files.items()):
                entry = tarfile.TarInfo(f"{NAME}/{name}")
                data = _content(name, file)
                entry.size, entry.mtime = len(data), time
                entry.mode = 0o755 if file.stat().st_mode & 0o100 else 0o644
                archive.addfile(entry, io.BytesIO(data))

    path = folder / f"{NAME}.tar.gz"
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_bytes(gzip.compress(content.getvalue(), mtime=0))
    return partial.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(write(parser.parse_args().folder))
