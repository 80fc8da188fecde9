# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Builds the Python package's library with CMake. All else is in pyproject.toml.

A packager who has already built libane_python.so can name it in ANE_PYTHON_LIBRARY.
"""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]
from wheel.bdist_wheel import bdist_wheel  # type: ignore[import]

NEEDS = """
ane's library could not be built. It needs CMake, a C++20 compiler, fmt, Highway and libdrm:
  Fedora: sudo dnf install cmake gcc-c++ make fmt-devel highway-devel libdrm-devel pkgconf
  Debian: sudo apt-get install cmake g++ make libfmt-dev libhwy-dev libdrm-dev pkg-config"""


def build_library(folder: Path) -> Path:
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    try:
        subprocess.run(["cmake", "-S", Path(__file__).parent, "-B", folder, "-DANE_TOOLS=OFF"],
                       check=True)
        subprocess.run(["cmake", "--build", folder, "--target", "ane_python", "-j", jobs],
                       check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}{NEEDS}") from error
    return folder / "lib/libane_python.so"


class BuildLibrary(build_ext):  # type: ignore[misc]
    def get_ext_filename(self, name: str) -> str:
        return os.path.join(*name.split(".")) + ".so"

    def build_extension(self, extension: Extension) -> None:
        library = os.environ.get("ANE_PYTHON_LIBRARY") or build_library(Path(self.build_temp))
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, target)


class Wheel(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        """ctypes loads the library, so one wheel serves every version of Python."""
        return "py3", "none", super().get_tag()[2]


setup(ext_modules=[Extension("ane.libane_python", sources=[])],
      cmdclass={"build_ext": BuildLibrary, "bdist_wheel": Wheel})
