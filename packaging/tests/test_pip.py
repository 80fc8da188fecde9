# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What pip installs from the source distribution and from a git URL, once the checkout has gone.

A wheel is built of the source distribution. The git URL takes build/, to spare a second build.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from anerig import venvs
from anerig.paths import BUILD, TOP

ENVIRONMENT = {
    # With no optimisation the sources compile twice as fast.
    "CMAKE_BUILD_TYPE": "None",
    **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    "ANE_SIM": "m1",
    "PIP_NO_CACHE_DIR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def call(*command, cwd="/", **environment):
    result = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False,
                            env=ENVIRONMENT | environment)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def copy_checkout(copy):
    shutil.copytree(TOP, copy, symlinks=True,
                    ignore=shutil.ignore_patterns("build", ".git", "*.egg-info"))
    return copy


def new_environment(folder):
    """It borrows NumPy and ONNX Runtime."""
    call(sys.executable, "-m", "venv", folder)
    shared = next(venvs.python("onnx").parents[1].glob("lib/*/site-packages"))
    (next(folder.glob("lib/*/site-packages")) / "shared.pth").write_text(str(shared))
    return folder / "bin/python"


@pytest.fixture(name="wheel", scope="module")
def wheel_fixture(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("wheel")
    python = new_environment(scratch / "env")
    call(python, "-m", "pip", "install", "build")
    # This makes the source distribution, and the wheel from that alone.
    call(python, "-m", "build", "-o", scratch, copy_checkout(scratch / "checkout"))
    shutil.rmtree(scratch / "checkout")
    return next(scratch.glob("ane-*-py3-none-linux_*.whl"))


@pytest.fixture(name="installed", scope="module", params=["wheel", "git"])
def installed_fixture(request, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("pip")
    python = new_environment(scratch / "an env")
    if request.param == "wheel":
        call(python, "-m", "pip", "install", request.getfixturevalue("wheel"))
    else:
        copy = copy_checkout(scratch / "checkout")
        call("git", "init", "-q", cwd=copy)
        call("git", "add", ".", cwd=copy)
        call("git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-qm", "All",
             cwd=copy)
        call(python, "-m", "pip", "install", f"git+{copy.as_uri()}", ANE_BUILD_DIR=str(BUILD))
        shutil.rmtree(copy)
    return python.parent


def test_the_wheel_names_its_licence_and_has_its_types(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA")))
    assert b"\nLicense-Expression: GPL-2.0-only OR MIT\n" in metadata
    assert {"ane/py.typed", "onnxruntime_ep_ane/py.typed"} <= set(names)
    assert any(name.endswith("/licenses/LICENSES/MIT.txt") for name in names)


def test_the_python_example_runs(installed):
    assert call(installed / "python", TOP / "examples/add.py") == "3 + 2 = 5\n3 + 2 + 10 = 15\n"


def test_an_onnx_file_runs_in_each_way(installed, tmp_path):
    shutil.copy(TOP / "integrations/onnxruntime/tests/graphs.py", tmp_path)
    call(installed / "python", "-c", """
import pathlib, subprocess, sys
import ane, numpy as np
from graphs import assert_close, check, cnn, noise, on_cpu, session

x = noise(1, 3, 16, 16)
np.save("x.npy", x)
pathlib.Path("cnn.onnx").write_bytes(cnn())
check(session("cnn.onnx", whole=True), cnn(), x=x)
assert_close(ane.Device.open().load(ane.compile("cnn.onnx"))(x), on_cpu(cnn(), x=x))
for command in ("compile cnn.onnx -o cnn.anem", "run cnn.anem -i x.npy -o y.npy"):
    subprocess.check_call([sys.argv[1], *command.split()])
assert_close([np.load("y.npy")], on_cpu(cnn(), x=x))
""", installed / "anectl", cwd=tmp_path, ANE_MODEL_CACHE=str(tmp_path / "cache"))


def test_anectl_finds_its_helper(installed, tmp_path):
    (tmp_path / "bad.zip").write_text("PK")
    result = subprocess.run([installed / "anectl", "firmware", "bad.zip", "--chip", "t6021",
                             "--dir=."], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "can't be read as a restore archive" in result.stderr


def test_the_launcher_finds_its_hook(installed):
    result = subprocess.run([installed / "ane-whisper", "cat", "/proc/self/maps"],
                            capture_output=True, text=True, check=False, env=ENVIRONMENT)
    assert re.search(f"{re.escape(str(installed.parent))}/.*/libane-whisper.so", result.stdout)
