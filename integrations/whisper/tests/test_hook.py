# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The hook inside real whisper.cpp. What is right is what whisper.cpp computes without it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from seeded import Seeded, error, noise, write_wav

from anerig.paths import BUILD
from anerig.whisper import LAUNCHER

HERE = Path(__file__).parent
CLOSE = 0.01
# whisper.cpp also rounds the activations to 8 bits when the weights are quantised.
CLOSE_QUANTISED = 0.04


def run(*command, **environment):
    return subprocess.run([*map(str, command)], env=os.environ | environment, text=True,
                          capture_output=True, timeout=300)


def logits(result):
    assert result.returncode == 0, result.stderr
    return np.array([line.split() for line in result.stdout.splitlines()], float)


@pytest.fixture(scope="module")
def client(stock, tmp_path_factory):
    program = tmp_path_factory.mktemp("client") / "client"
    subprocess.run(["cc", HERE / "client.c", f"-I{stock}/include", f"-L{stock}/lib", "-lwhisper",
                    "-lggml", "-Wl,--allow-shlib-undefined", "-o", program], check=True)
    return [stock / "bin/run", program]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Seeded(1, width=64, layers=1, positions=40).write(
        tmp_path_factory.mktemp("model") / "small.bin")


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory):
    """The largest blocks of a quantised type have 256 values."""
    return Seeded(2, width=256, layers=1, positions=20).write(
        tmp_path_factory.mktemp("model") / "wide.bin")


@pytest.fixture
def compare(client):
    def both(*steps, within=CLOSE, **environment):
        ours = run(LAUNCHER, *client, *steps, **environment)
        # With no difference at all, the CPU would have done the work.
        assert 0 < error(logits(ours), logits(run(*client, *steps))) < within
        return ours
    return both


@pytest.mark.parametrize("chip, bins, half", [("m1", 80, True), ("m2", 128, False)])
def test_the_logits_are_those_of_whisper_cpp(compare, tmp_path, chip, bins, half):
    file = Seeded(3, bins=bins).write(tmp_path / "model.bin", half)
    result = compare("file", file, "run", 1, "run", 2, ANE_SIM=chip)
    assert f"runs on: simulated {chip.upper()}" in result.stderr


@pytest.mark.parametrize("kind", "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k".split())
def test_a_quantised_model_works(compare, quantise, wide_model, kind):
    compare("file", quantise(wide_model, kind), "run", 1, within=CLOSE_QUANTISED)


def test_audio_ctx_may_change_with_each_call(compare, model):
    lengths = (7, 0, 33, 7, 1, 20, 0)
    result = compare("file", model, *(step for n in lengths for step in ("length", n, "run", 1)))
    assert result.stderr.count("compiling") == len(set(lengths))


def test_each_model_has_its_own_encoder(compare, model, tmp_path):
    twin = Seeded(9, width=64, layers=1, positions=40).write(tmp_path / "twin.bin")
    compare("file", model, "buffer", twin, "run", 1, "choose", 0, "run", 1, "free", "-",
            "file", twin, "run", 1)


def test_states_of_one_model_run_from_several_threads(compare, model):
    compare("file", model, "threads", 4)


def test_the_cache_serves_the_same_weights_only(compare, tmp_path):
    seeded = Seeded(4, width=64, layers=1, positions=40)
    steps = ("file", seeded.write(tmp_path / "model.bin"), "run", 1)
    assert "compiling" in compare(*steps).stderr
    assert "compiling" not in compare(*steps).stderr
    assert "compiling" in compare(*steps, ANE_SIM="m2").stderr

    seeded.tensors["encoder.ln_post.bias"][-1] += 5
    seeded.write(tmp_path / "model.bin")
    assert "compiling" in compare(*steps).stderr


def failing(plan):
    return {"LD_PRELOAD": str(BUILD / "lib/libane_whisper_failing.so"), "ANE_TEST_FAILURES": plan}


def test_a_failed_job_is_tried_once_more(compare, model):
    result = compare("file", model, "run", 1, "run", 2, "run", 3, **failing(".x.x"))
    assert result.stderr.count("once more, after: the test's job timed out") == 2


def test_a_second_failure_ends_the_program_with_its_cause(client, model):
    result = run(LAUNCHER, *client, "file", model, "run", 1, "run", 2, **failing(".xx"))
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 1)
    assert result.stderr.endswith("the encoder failed: the test's job timed out\n")


def test_an_overflow_gives_no_transcript(client, tmp_path):
    seeded = Seeded(5, width=64, layers=1, positions=40)
    for name in ("encoder.conv1.weight", "encoder.conv2.weight"):
        seeded.tensors[name] *= 1000
    result = run(LAUNCHER, *client, "file", seeded.write(tmp_path / "model.bin"), "run", 1)
    assert (result.returncode, result.stdout) == (1, "")
    assert "overflow" in result.stderr.splitlines()[-1]


def test_a_model_that_cannot_run_fails_to_load(client, model, tmp_path):
    empty = Seeded(6, width=64, layers=1)
    empty.tensors.clear()
    broken = Seeded(6, width=64, layers=1)
    broken.tensors["encoder.conv2.weight"][0, 0, 0] = np.nan
    for file, environment, cause in (
            (empty.write(tmp_path / "empty.bin"), {}, "no weights of an encoder"),
            (broken.write(tmp_path / "broken.bin"), {}, "encoder.conv2"),
            (model, {"ANE_SIM": "m9"}, "ANE_SIM")):
        result = run(LAUNCHER, *client, "file", file, "run", 1, **environment)
        assert (result.returncode, result.stdout) == (3, "")
        assert cause in result.stderr and "never reached" not in result.stderr


def test_a_file_that_is_cut_short_fails_to_load(client, model, tmp_path):
    for size in (0, 30, 65000, model.stat().st_size // 2):
        (tmp_path / "cut.bin").write_bytes(model.read_bytes()[:size])
        assert run(LAUNCHER, *client, "buffer", tmp_path / "cut.bin", "run", 1).returncode == 3


def test_a_program_that_turns_the_hook_off_is_ended(client, model):
    result = run(LAUNCHER, *client, "unset", "ANEFORGE_ENCODER", "file", model, "run", 1)
    assert (result.returncode, result.stdout) == (1, "")
    assert "would have used the CPU" in result.stderr


def test_a_library_that_python_opens_is_served(stock, model):
    script = """if True:
        import ctypes, sys
        library = ctypes.CDLL("libwhisper.so.1")
        library.ggml_backend_load_all()
        library.whisper_init_from_file.restype = ctypes.c_void_p
        library.whisper_init_from_file_no_state.restype = ctypes.c_void_p
        print(bool(library.whisper_init_from_file(sys.argv[1].encode())), flush=True)
        bare = ctypes.c_void_p(library.whisper_init_from_file_no_state(sys.argv[1].encode()))
        print(bool(library.whisper_init_state(bare)))"""
    result = run(LAUNCHER, stock / "bin/run", sys.executable, "-c", script, model)
    assert (result.returncode, result.stdout) == (1, "True\n")
    assert "runs on" in result.stderr and "can't tell which model" in result.stderr


def test_whisper_cli_gives_the_same_text_from_its_default_model(stock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    Seeded(7, width=64, layers=1, vocabulary=51864).write(Path("models/ggml-base.en.bin"))
    command = [stock / "bin/whisper-cli", "-t", 1, "-nt", "-nf", "-nfa", "-bs", 1,
               write_wav(tmp_path / "noise.wav", noise(1, 2))]
    ours = run(LAUNCHER, *command)
    assert ours.returncode == 0 and "runs on" in ours.stderr
    assert ours.stdout.split() == run(*command).stdout.split() != []
