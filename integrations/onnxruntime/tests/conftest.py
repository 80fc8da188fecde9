# SPDX-License-Identifier: GPL-2.0-only OR MIT
import os
from pathlib import Path

import pytest
from anerig import apt
from anerig.paths import CACHE
from anerig.steps import cached, fresh


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """Each test has a simulated M1, and a cache of its own."""
    monkeypatch.setenv("ANE_SIM", "m1")
    monkeypatch.setenv("ANE_MODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("ANE_MODEL_CACHE_MIB", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def headers():
    """The folder with ONNX Runtime's own headers: ANE_ORT_INCLUDE, or Debian's newest."""
    if folder := os.environ.get("ANE_ORT_INCLUDE"):
        return Path(folder)
    top = CACHE / "onnxruntime-headers"

    def fetch(step):
        with apt.download(step, "sid", apt.host_architecture(), "download",
                          "libonnxruntime-dev") as (deb,):
            apt.unpack(step, deb, fresh(top))

    cached(top, "sid", "fetching ONNX Runtime's headers", fetch)
    return next(top.rglob("onnxruntime_c_api.h")).parent
