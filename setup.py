# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Builds the wheel's libraries and programs with CMake. All else is in pyproject.toml.

A packager who has already built the project can name its build folder in ANE_BUILD_DIR.
"""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.bdist_wheel import bdist_wheel  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]
from setuptools.command.sdist import sdist  # type: ignore[import]

TOP = Path(__file__).parent
VERSION = subprocess.check_output(["sh", TOP / "packaging/version.sh"], text=True).strip()

NEEDS = """
ane could not be built. It needs CMake, a C++20 compiler and some libraries:
  Fedora: sudo dnf install cmake gcc-c++ make pkgconf dtc cli11-devel fmt-devel highway-devel \\
    json-devel libcurl-devel libdrm-devel libfdt-devel libzip-devel protozero-devel xxhash-devel \\
    zlib-devel
  Debian: sudo apt-get install cmake g++ make pkg-config device-tree-compiler libcli11-dev \\
    libcurl4-openssl-dev libdrm-dev libfdt-dev libfmt-dev libhwy-dev libprotozero-dev \\
    libxxhash-dev libzip-dev nlohmann-json3-dev zlib1g-dev
  Arch: sudo pacman -Syu --needed base-devel cmake cli11 curl dtc fmt highway libdrm libzip \\
    nlohmann-json protozero xxhash zlib"""


def cmake(*arguments: str | Path) -> None:
    try:
        subprocess.run(["cmake", *arguments], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}{NEEDS}") from error


def build(folder: Path) -> Path:
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    cmake("-S", TOP, "-B", folder, "-DCMAKE_INSTALL_LIBDIR=lib")
    cmake("--build", folder, "--target", "ane_wheel", "-j", jobs)
    return folder


class Build(build_ext):  # type: ignore[misc]
    """Libraries go into their packages, and programs into the environment as into any prefix."""

    def get_ext_filename(self, name: str) -> str:
        return os.path.join(*name.split(".")) + ".so"

    def run(self) -> None:
        self.staged = Path(self.build_temp, "staged")
        shutil.rmtree(self.staged, ignore_errors=True)
        os.environ.pop("DESTDIR", None)
        cmake("--install", os.environ.get("ANE_BUILD_DIR") or build(Path(self.build_temp)),
              "--component", "wheel", "--strip", "--prefix", self.staged.absolute())
        super().run()
        self.distribution.data_files = [(str(file.parent.relative_to(self.staged)), [str(file)])
                                        for file in sorted(self.staged.rglob("*"))
                                        if file.is_file()]

    def build_extension(self, extension: Extension) -> None:
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.staged / "packages" / target.name, target)


class Wheel(bdist_wheel):  # type: ignore[misc]
    def get_tag(self) -> tuple[str, str, str]:
        """No library uses Python's interface, so one wheel serves every version of Python."""
        return "py3", "none", super().get_tag()[2]


class Sources(sdist):  # type: ignore[misc]
    def make_release_tree(self, folder: str, files: list[str]) -> None:
        """With no history, VERSION must name the commit."""
        super().make_release_tree(folder, [file for file in files if file != "VERSION"])
        Path(folder, "VERSION").write_text(f"{VERSION}\n")


setup(version=VERSION,
      ext_modules=[Extension(name, sources=[]) for name in (
          "ane.libane_python", "onnxruntime_ep_ane.libonnxruntime_ep_ane")],
      cmdclass={"build_ext": Build, "bdist_wheel": Wheel, "sdist": Sources})
