# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Print the folder, relative to a prefix, in which this Python looks for packages."""

import site
import sys
from pathlib import Path


def site_dir(prefix: Path) -> Path:
    for folder in map(Path, [*site.getsitepackages(), site.getusersitepackages()]):
        # Such as PREFIX/lib64/python3.14/site-packages, or Debian's lib/python3/dist-packages.
        if folder.parents[2:3] == (prefix,):
            return folder.relative_to(prefix)
    return Path("lib/python{}.{}/site-packages".format(*sys.version_info))


if __name__ == "__main__":
    print(site_dir(Path(sys.argv[1])))
