# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What pip installs from a wheel, the source distribution and a git URL, once the checkout has
gone."""

import re
import shutil
import sys
import zipfile
from types import SimpleNamespace

import common
import pytest
from anerig import venvs
from anerig.paths import TOP
from common import attempt, call


def new_environment(folder):
    """It borrows pip, NumPy and ONNX Runtime."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    shared = next(venvs.python("onnx").parents[1].glob("lib/*/site-packages"))
    (next(folder.glob("lib/*/site-packages")) / "shared.pth").write_text(str(shared))
    return folder / "bin/python"


def pip(python, *arguments, cwd="/"):
    """The build folder is where the other tests have theirs, so that they share a compile."""
    settings = python.with_name("setup.cfg")
    settings.write_text("[build]\nbuild_temp = objects\n")
    call(python, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", *arguments, cwd=cwd,
         DIST_EXTRA_CONFIG=settings)


@pytest.fixture(name="sources", scope="module")
def sources_fixture(tmp_path_factory):
    """A bare repository, its source distribution, and the wheel that is built from that alone."""
    scratch = tmp_path_factory.mktemp("sources")
    python, version = new_environment(scratch / "env"), common.clone(scratch / "checkout")
    call("git", "clone", "--bare", "checkout", "ane.git", cwd=scratch)
    pip(python, "install", "build")
    call(python, "-m", "build", "--sdist", "-o", scratch, scratch / "checkout")
    shutil.rmtree(scratch / "checkout")
    sdist = scratch / f"ane-{version}.tar.gz"
    pip(python, "wheel", "--no-deps", sdist, cwd=scratch)
    (wheel,) = scratch.glob(f"ane-{version}-py3-none-linux_*.whl")
    return SimpleNamespace(version=version, sdist=sdist, wheel=wheel,
                           git=f"git+{scratch.as_uri()}/ane.git")


@pytest.fixture(name="installed", scope="module", params=["wheel", "sdist", "git"])
def installed_fixture(request, sources, tmp_path_factory):
    python = new_environment(tmp_path_factory.mktemp("pip") / "an env")
    pip(python, "install", getattr(sources, request.param))
    return python.parent


def test_every_part_reports_the_version(installed, sources):
    assert set(call(installed / "python", "-c", """
import importlib.metadata
import ane, onnxruntime as ort, onnxruntime_ep_ane as ep

ep.session_options()
device = next(device for device in ort.get_ep_devices() if device.ep_name == ep.get_ep_name())
print(importlib.metadata.version("ane"), ane.__version__, device.ep_metadata["version"])
""").split()) == {sources.version}
    assert call(installed / "anectl", "--version") == f"anectl {sources.version}\n"


def test_the_wheel_names_its_licence_and_has_its_types(sources):
    with zipfile.ZipFile(sources.wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA")))
    assert b"\nLicense-Expression: GPL-2.0-only OR MIT\n" in metadata
    assert {"ane/py.typed", "onnxruntime_ep_ane/py.typed"} <= set(names)
    assert any(name.endswith("/licenses/LICENSES/MIT.txt") for name in names)


def test_the_python_example_runs(installed):
    assert call(installed / "python", TOP / "examples/add.py") == "3 + 2 = 5\n3 + 2 + 10 = 15\n"


def test_an_onnx_file_runs_in_each_way(installed, tmp_path):
    shutil.copy(common.GRAPHS / "graphs.py", tmp_path)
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
    result = attempt(installed / "anectl", "firmware", "bad.zip", "--chip", "t6021", "--dir=.",
                     cwd=tmp_path)
    assert "can't be read as a restore archive" in result.stderr


def test_the_launcher_finds_its_hook(installed):
    result = attempt(installed / "ane-whisper", "cat", "/proc/self/maps")
    assert re.search(f"{re.escape(str(installed.parent))}/.*/libane-whisper.so", result.stdout)
