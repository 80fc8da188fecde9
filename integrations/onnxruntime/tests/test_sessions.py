# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Registering, options, threads, the cache and EPContext."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_ane as ep
import pytest
from anerig.paths import BUILD
from graphs import (assert_close, check, cnn, counting, encoder, interrupted, linear, noise, on_cpu,
                    session)

X = noise(1, 3, 16, 16)


def python(code, *arguments):
    preamble = "import sys, onnxruntime as ort, onnxruntime_ep_ane as ep\n"
    return subprocess.run([sys.executable, "-c", preamble + code, *arguments], text=True,
                          capture_output=True, check=False)


def test_the_usual_way_to_register_works_and_can_be_undone(tmp_path):
    (tmp_path / "model.onnx").write_bytes(cnn((1, 3, 32, 32)))
    result = python("""
import numpy as np
for _ in range(2):
    ort.register_execution_provider_library("any name", ep.get_library_path())
    options = ort.SessionOptions()
    options.set_provider_selection_policy(ort.OrtExecutionProviderDevicePolicy.PREFER_NPU)
    session = ort.InferenceSession(sys.argv[1], options)
    session.run(None, {"x": np.ones((1, 3, 32, 32), np.float32)})
    print(session.get_providers()[:1] == ep.get_ep_names(), ep.statistics().engine_runs)
    del session, options
    ort.unregister_execution_provider_library("any name")
""", tmp_path / "model.onnx")
    assert (result.stdout, result.returncode) == ("True 1\nTrue 2\n", 0), result.stderr


def test_with_no_engine_there_is_no_device(monkeypatch):
    monkeypatch.delenv("ANE_SIM")
    result = python("""
ort.register_execution_provider_library("ane", ep.get_library_path())
print([device.ep_name for device in ort.get_ep_devices()])
ep.session_options()
""")
    assert "CPUExecutionProvider" in result.stdout and ep.get_ep_name() not in result.stdout
    assert "ANE_SIM=1" in result.stderr


def test_the_command_says_why_a_node_is_on_the_cpu(tmp_path):
    model = onnx.load_from_string(interrupted((4096, 32)))
    model.graph.node[2].name = "odd\t\x1b[2J\n"
    onnx.save(model, tmp_path / "model.onnx")
    lines = subprocess.check_output([sys.executable, "-m", "onnxruntime_ep_ane",
                                     tmp_path / "model.onnx"], text=True).splitlines()
    assert lines[0].startswith(r"CPU: odd\x09\x1b[2J\x0a (Atan): ")
    assert lines[1] == "Engine, group 0: 1 MatMul, 1 Relu"


@pytest.mark.parametrize("options, message", [({"max_shape": 2}, "no option 'max_shape'"),
                                              ({"max_shapes": 0}, "from 1 to 1024"),
                                              ({"min_multiply_adds": "1e6"}, "must be a number"),
                                              ({"report": "/no/such/file"}, "can't write")])
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(Exception, match=message):
        session(linear(), **options)


def test_a_failed_job_is_an_error_and_the_next_is_right():
    result = python("""
sys.path.append(sys.argv[2])
from graphs import *
ep.get_library_path = lambda: sys.argv[1]
running = session(linear())
check(running, linear(), x=noise(4, 32, seed=1))
try:
    print(running.run(None, {"x": noise(4, 32, seed=2)}))
except Exception as error:
    print(error, ep.statistics().cpu_runs)
check(running, linear(), x=noise(4, 32, seed=3))
""", BUILD / "lib/libane_ep_failing.so", Path(__file__).parent)
    assert result.returncode == 0, result.stderr
    assert result.stdout.endswith("the job missed its deadline 0\n")


def test_threads_share_a_session():
    model = interrupted(("n", 32))
    running = session(model, max_shapes=2)
    inputs = [noise(1 + seed % 3, 32, seed=seed) for seed in range(60)]
    with counting(120), ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: running.run(None, {"x": x}), inputs))
    for x, result in zip(inputs, results):
        assert_close(result, on_cpu(model, x=x))


def test_the_cache_tells_weights_and_chips_apart(monkeypatch):
    for chip, seed, compiled in (("m1", 0, 1), ("m1", 0, 0), ("m1", 1, 1), ("m2", 0, 1),
                                 ("m2", 0, 0)):
        monkeypatch.setenv("ANE_SIM", chip)
        with counting(1, compiled=compiled, from_cache=1 - compiled):
            check(session(cnn(seed=seed)), cnn(seed=seed), x=X)


def test_another_process_starts_from_the_cache(tmp_path):
    (tmp_path / "model.onnx").write_bytes(cnn())
    session(tmp_path / "model.onnx")
    result = python("ort.InferenceSession(sys.argv[1], ep.session_options(min_multiply_adds=0))\n"
                    "print(ep.statistics()[3:])", tmp_path / "model.onnx")
    assert result.stdout == "(0, 1)\n", result.stderr


def test_a_damaged_cache_only_costs_time(cache):
    session(cnn())
    for file in cache.glob("*-*.*"):
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 0x40
        file.write_bytes(data)
    with counting(1, compiled=1):
        check(session(cnn()), cnn(), x=X)


def test_a_cache_that_cannot_be_made_is_one_warning(monkeypatch, capfd):
    monkeypatch.setenv("ANE_MODEL_CACHE", os.devnull + "/cache")
    check(session(interrupted()), interrupted(), runs=2, x=noise(4, 32))
    assert capfd.readouterr().err.count("can't be kept") == 1


def saved(model, folder):
    (folder / "source.onnx").write_bytes(model)
    ort.ModelCompiler(ep.session_options(min_multiply_adds=0),
                      folder / "source.onnx").compile_to_file(str(folder / "saved.onnx"))
    (folder / "source.onnx").unlink()
    return folder / "saved.onnx"


def test_a_saved_context_needs_no_compiler(tmp_path, monkeypatch):
    file = saved(interrupted(), tmp_path)
    assert [node.op_type for node in onnx.load(file).graph.node] == ["EPContext", "Atan",
                                                                     "EPContext"]
    with counting(2, compiled=0, from_cache=0):
        check(session(file), interrupted(), runs=2, x=noise(4, 32))

    large = noise(4, 32) * 1e6
    with counting(0, cpu_runs=2):
        assert_close(session(file).run(None, {"x": large}), on_cpu(interrupted(), x=large))
    monkeypatch.setenv("ANE_SIM", "m2")
    with counting(2, compiled=2):
        check(session(file), interrupted(), runs=2, x=noise(4, 32))


def test_a_saved_context_keeps_its_dynamic_axes(tmp_path):
    running = session(saved(encoder(), tmp_path))
    for shape in ((1, 5), (2, 9)):
        check(running, encoder(), ids=np.full(shape, 7), mask=np.ones(shape, np.int64))


def altered(file, change):
    model = onnx.load(file)
    context, = (item for item in model.graph.node[0].attribute if item.name == "ep_cache_context")
    context.s = change(context.s)
    return model.SerializeToString()


@pytest.mark.parametrize("change", [lambda data: data[:-9], lambda data: b"\x08\x02" + data[2:],
                                    lambda data: data[:2]], ids=["cut", "newer", "empty"])
def test_a_damaged_context_is_named(change, tmp_path):
    with pytest.raises(Exception, match="EPContext node can't be read"):
        session(altered(saved(linear(), tmp_path), change))
