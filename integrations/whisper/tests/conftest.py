# SPDX-License-Identifier: GPL-2.0-only OR MIT
import subprocess
import sys

import pytest

from anerig import whisper_cpp
from anerig.paths import BUILD

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("ANE_SIM", "m1")
    monkeypatch.setenv("ANE_MODEL_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def stock():
    return whisper_cpp.tree()


@pytest.fixture(scope="session")
def quantise(stock):
    def convert(source, kind):
        target = source.with_suffix(f".{kind}")
        subprocess.run([stock / "bin/whisper-quantize", source, target, kind], check=True,
                       capture_output=True)
        return target
    return convert
