# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What a user has after 'make install', once the checkout has gone."""

import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import common
from anerig.paths import TOP
from common import call

SUMS = "3 + 2 = 5\n3 + 2 + 10 = 15\n"
NOBODY = 65534


def exported_names(library: Path) -> set[str]:
    """Qualified, but without parameters. A symbol with no version keeps its whole line."""
    lines = re.findall(r"^\w+ [^A] (.*)", call("nm", "-DC", "--defined-only", library), re.M)
    return {re.split(r"[(\[@]", line)[0] if "@ANE_" in line else line + " (no version)"
            for line in lines}


def declared_names(include: Path) -> set[str]:
    names = set(re.findall(r"^\w[\w *]*?(\w+)\(", (include / "libane/ane.h").read_text(), re.M))
    names |= {"ane::Error::system", "typeinfo for ane::Error", "typeinfo name for ane::Error",
              "vtable for ane::Error"}
    for header in (include / "ane").glob("*.h"):
        text = re.sub(r"//.*|^#.*", "", header.read_text(), flags=re.M)
        namespace = owner = ""
        for space, kind, indent, function in re.findall(
                r"^namespace (ane\S*)|^(?:class|struct) (\w+)\s*{"
                r"|^(\t?)(?:\[\[\w+\]\] )?ANE_EXPORT[^(]*?(~?\w+\+?=?)\(", text, re.M):
            namespace, owner = space or namespace, kind or owner
            if function:
                names.add("::".join([namespace, owner, function] if indent
                                    else [namespace, function]))
    return names


class Installed(unittest.TestCase):
    scratch: Path
    prefix: Path
    libraries: Path
    version: str
    rebuilt: str
    owners: set[int]

    @classmethod
    def setUpClass(cls) -> None:
        cls.scratch = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        cls.prefix = cls.scratch / "the prefix"
        copy = cls.scratch / "checkout"
        common.clone(copy)

        call("make", "install", "PREFIX=/usr", f"DESTDIR={cls.scratch}/staged", cwd=copy)
        cls.version = common.commit(copy, "2020-01-02T03:04:06Z")
        cls.rebuilt = call("cmake", "--build", copy / "build")
        if os.geteuid() == 0:
            call("chown", "-R", NOBODY, copy)
        call("make", "install", f"PREFIX={cls.prefix}", cwd=copy, SUDO_UID=NOBODY)
        cls.owners = {path.lstat().st_uid for path in (copy, *(copy / "build").rglob("*"))}
        shutil.rmtree(copy)
        cls.libraries = next(cls.prefix.glob("lib*/libane.so")).parent

    @property
    def add(self) -> Path:
        return self.prefix / "share/ane/workloads/h13/add"

    @property
    def site(self) -> Path:
        return next(self.prefix.glob("lib*/python3*/*-packages"))

    @property
    def examples(self) -> Path:
        return self.prefix / "share/doc/ane/examples"

    def test_a_new_commit_compiles_one_file(self) -> None:
        self.assertEqual(re.findall(r"Building \w+ object .*/(.*/.*)", self.rebuilt),
                         ["ane_version.dir/version.cpp.o"])

    def test_every_part_reports_the_version(self) -> None:
        (self.scratch / "version.cpp").write_text(
            "#include <ane/version.h>\n#include <cstdio>\n"
            "int main() { std::puts(ane::version()); }\n")
        call("g++", "version.cpp", f"-I{self.prefix}/include", f"-L{self.libraries}", "-lane",
             cwd=self.scratch)
        answers = [call(*command, LD_LIBRARY_PATH=self.libraries, PYTHONPATH=self.site,
                        PKG_CONFIG_PATH=self.libraries / "pkgconfig").split()[-1] for command in (
            (self.scratch / "a.out",), (self.prefix / "bin/anectl", "--version"),
            (self.prefix / "bin/ane-whisper", "--version"), ("pkg-config", "--modversion", "ane"),
            (sys.executable, "-c", "import ane; print(ane.__version__)"))]
        self.assertEqual(set(answers), {self.version})

    def test_an_onnx_file_runs(self) -> None:
        common.check_onnx(self.scratch, lambda: call(*common.BY_ANECTL, cwd=self.scratch,
                                                     PATH=f"{self.prefix}/bin:{os.defpath}"))

    def test_the_selftests_are_there_for_bring_up(self) -> None:
        self.assertRegex(call(self.prefix / "libexec/ane/kselftests/run_kselftest.sh"),
                         r"# Totals: pass:0 fail:0 skip:[1-9]")

    def test_sudo_leaves_the_build_to_the_checkouts_owner(self) -> None:
        self.assertEqual(len(self.owners), 1)

    def test_anectl_runs_an_installed_workload(self) -> None:
        call(self.prefix / "bin/anectl", "run", "--sim", "program.hwx", "-i", "in0.npy", "-i",
             "in1.npy", "-o", self.scratch / "out.npy", cwd=self.add)
        self.assertEqual((self.scratch / "out.npy").read_bytes(),
                         (self.add / "out0.npy").read_bytes())

    def test_the_examples_build_with_pkg_config(self) -> None:
        for compiler, source, package, output in (("cc", "add.c", "libane", SUMS[:10]),
                                                  ("c++ -std=c++20", "add.cpp", "ane", SUMS)):
            flags = call("pkg-config", "--cflags", "--libs", package,
                         PKG_CONFIG_PATH=self.libraries / "pkgconfig").strip()
            call("sh", "-c", f'{compiler} {source} {flags} -o "$0"', self.scratch / "add",
                 cwd=self.examples)
            self.assertEqual(call(self.scratch / "add", self.add / "program.hwx",
                                  LD_LIBRARY_PATH=self.libraries), output)

    def test_the_examples_build_with_find_package(self) -> None:
        build = self.scratch / "examples"
        call("cmake", "-S", self.examples, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        call("cmake", "--build", build)
        self.assertEqual(call(build / "add-c", self.add / "program.hwx"), SUMS[:10])
        self.assertEqual(call(build / "add-cpp", self.add / "program.hwx"), SUMS)

    def test_the_python_example_runs(self) -> None:
        self.assertEqual(call(sys.executable, self.examples / "add.py", PYTHONPATH=self.site), SUMS)

    def test_the_libraries_have_sonames_and_export_what_their_headers_declare(self) -> None:
        exported: set[str] = set()
        for name in ("libane.so", "libane-compiler.so"):
            self.assertIn(f"[{name}.1]", call("readelf", "-d", self.libraries / name))
            exported |= exported_names(self.libraries / name)
        self.assertEqual(exported, declared_names(self.prefix / "include"))

    def test_the_paths_that_old_clients_name_exist(self) -> None:
        for path in ("lib/libane.a", "lib/libane_python.so", "include/libane/ane.h",
                     "include/libane/ane_f16.h"):
            self.assertTrue((self.scratch / "staged/usr" / path).exists(), path)
        package, = self.scratch.glob("staged/usr/lib*/python3*/*-packages/ane")
        self.assertTrue((package / "libane_python.so").exists())
        self.assertIn(f"/{package.parent.relative_to(self.scratch / 'staged')}",
                      call(sys.executable, "-m", "site"))

    def test_uninstall_leaves_only_what_is_not_ours(self) -> None:
        root = self.scratch / "to remove"
        shutil.copytree(self.scratch / "staged", root, symlinks=True)
        (root / "usr/share/ane/mine").touch()
        call(sys.executable, "-m", "compileall", *root.glob("usr/lib*/python3*/*-packages"))
        call("make", "uninstall", "PREFIX=/usr", f"DESTDIR={root}", cwd=TOP)
        left = [path.relative_to(root) for path in sorted(root.rglob("*"))]
        self.assertEqual([str(path) for path in left
                          if "ane" in str(path) or not (root / path).is_dir()],
                         ["usr/share/ane", "usr/share/ane/mine"])
        self.assertIn(Path("usr/bin"), left)
