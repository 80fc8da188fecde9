# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What ONNX Runtime's provider costs the host, on ResNet-18. provider.cpp does the timing."""

import ctypes
import os
import tempfile

from anerig import checkout, steps, venvs
from anerig.paths import BUILD, RIG, TOP


def main() -> int:
    checkout.host_tests("ane_bench_provider")
    folder = steps.capture(RIG / "python", TOP / "tests/networks/zoo.py", "resnet18").strip()
    library, = venvs.python("onnx").parents[1].glob(
        "lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    base = ctypes.CDLL(str(library)).OrtGetApiBase
    base.restype = ctypes.c_void_p
    module = BUILD / "lib/libane_bench_provider.so"
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(ANE_SIM="m1", ANE_MODEL_CACHE=cache, ANE_MODEL_CACHE_MIB="")
        ctypes.CDLL(str(module)).ane_bench_provider(ctypes.c_void_p(base()), bytes(module),
                                                    folder + b"/model.onnx")
    return 0


if __name__ == "__main__":
    steps.main(main)
