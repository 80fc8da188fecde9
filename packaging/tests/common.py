# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the tests of each way to install share."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from anerig import venvs
from anerig.paths import CACHE, TOP
from anerig.socs import SOCS
from anerig.steps import JOBS

GRAPHS = TOP / "integrations/onnxruntime/tests"

# Each test really builds, in a folder of its own, and all share one compile through ccache. For
# that the flags are equal, no object names its source's folder, and each build folder is directly
# in the source's.
FLAGS = "-D__FILE__=__FILE_NAME__ -DHWY_COMPILE_ONLY_STATIC"
# Goes before a compiler, and overrides each file's own options. The other suites test the optimised
# code, which takes twice as long to compile.
UNOPTIMISED = 'sh;-c;exec "$@" -O0 -w;sh'
ONE_COMPILE = {
    "CC": "gcc", "CXX": "g++", "CFLAGS": FLAGS, "CXXFLAGS": FLAGS,
    "CMAKE_BUILD_TYPE": "None", "CMAKE_GENERATOR": "Ninja", "CMAKE_BUILD_PARALLEL_LEVEL": JOBS,
    "CMAKE_CXX_COMPILER_LAUNCHER": f"{UNOPTIMISED};ccache",
    "CCACHE_DIR": str(CACHE / "ccache"), "CCACHE_MAXSIZE": "1G", "CCACHE_SLOPPINESS": "locale",
    "CCACHE_BASEDIR": os.path.realpath(tempfile.gettempdir()),
}
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    **ONE_COMPILE,
    "ANE_SIM": "m1",
}


def attempt(*command, cwd="/", **environment):
    return subprocess.run(
        [str(word) for word in command], cwd=cwd, text=True, capture_output=True, check=False,
        stdin=subprocess.DEVNULL,
        env=ENVIRONMENT | {name: str(value) for name, value in environment.items()})


def call(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def commit(repository, date="2020-01-02T03:04:05Z"):
    """Returns the version that everything should then report."""
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid")
    call(*git, "init", "-q")
    call(*git, "add", ".")
    call(*git, "commit", "-qm", "All", "--allow-empty", "--no-gpg-sign", GIT_COMMITTER_DATE=date)
    release = (TOP / "VERSION").read_text().strip().partition("+")[0]
    time = "".join(filter(str.isdigit, date))
    return f"{release}+{time}.g{call(*git, 'rev-parse', 'HEAD')[:12]}"


def clone(folder):
    """Make a repository of the checkout as it is now, and return its version."""
    shutil.copytree(TOP, folder, symlinks=True, ignore=shutil.ignore_patterns(
        "build", ".git", "*.egg-info", "__pycache__", ".*_cache"))
    (folder / "VERSION").write_text((TOP / "VERSION").read_text().strip().partition("+")[0] + "\n")
    return commit(folder)


def check_onnx(folder: Path, run):
    """`run` makes y.npy from cnn.onnx and x.npy. It must be what ONNX Runtime's CPU gives."""
    call(venvs.python("onnx"), "-B", "-c", """
import sys, types
import numpy as np
sys.modules["onnxruntime_ep_ane"] = types.ModuleType("unused")
from graphs import cnn, noise, on_cpu

x = noise(1, 3, 16, 16)
open("cnn.onnx", "wb").write(cnn())
np.save("x.npy", x)
np.save("expected.npy", on_cpu(cnn(), x=x)[0])
""", cwd=folder, PYTHONPATH=GRAPHS)
    (folder / "y.npy").unlink(missing_ok=True)
    run()
    got, expected = np.load(folder / "y.npy"), np.load(folder / "expected.npy")
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= 0.01 * np.linalg.norm(expected)


BY_ANECTL = ("sh", "-c", "anectl compile cnn.onnx -o cnn.anem --target m1 && "
                         "anectl run --sim cnn.anem -i x.npy -o y.npy")
BY_PYTHON = ("-c", "import ane, numpy as np; np.save('y.npy', "
                   "*ane.Device.open().load(ane.compile('cnn.onnx'))(np.load('x.npy')))")

# Something of each part, by the end of its path. Every kind of package must hold them all.
PARTS = (
    "bin/anectl", "bin/ane-whisper", "ane/libane-whisper.so", "libexec/ane/anectl-unzip",
    "libane.so.1", "libane-compiler.so.1", "libane_static.a", "include/ane/runtime.h",
    "pkgconfig/ane.pc", "cmake/ane/aneConfig.cmake", "usr/lib/libane.a", "usr/lib/libane_python.so",
    "-packages/ane/libane_python.so", "-packages/onnxruntime_ep_ane/libonnxruntime_ep_ane.so",
    "libexec/ane/kselftests/run_kselftest.sh", "kselftests/drivers/accel/ane/ane_interface",
    "share/ane/update-m1n1.sh", "share/ane/workloads/h13/add/program.hwx", "examples/add.py",
    "systemd/system/ane.service", "udev/rules.d/70-ane.rules", "/dkms.conf",
    "dts/overlays.bin_shipped", "packaging/version.sh")


def check_parts(files):
    assert [part for part in PARTS if not any(file.endswith(part) for file in files)] == []
    acting = ("boot/", "etc/", "usr/lib/modules", "usr/lib/systemd/system-preset")
    assert [file for file in files
            if file.lstrip("./").startswith(acting) or ".wants" in file] == [], "they act at boot"


def check_removal(script: str):
    """The script takes away the state and every chip's firmware."""
    assert "rm -rf /var/lib/ane\n" in script
    assert all(Path(soc.firmware).name in script for soc in SOCS.values() if soc.firmware)
