# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""ane.whisper and the examples, on seeded weights, against the mathematics."""

import os
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from seeded import Seeded, error, noise, write_wav

import ane
from ane import _audio
from ane._ggml import GgmlFile
from ane.whisper import Whisper, read_wav
from anerig import ggml
from anerig.paths import BUILD, TOP


def example(name, *arguments):
    return subprocess.check_output([sys.executable, TOP / "examples" / name, *arguments], text=True,
                                   env={**os.environ, "PYTHONPATH": str(BUILD / "python")}).split()


def features(seeded, samples):
    frames = 2 * seeded.config["max_source_positions"]
    return seeded.features(_audio.spectrogram(samples, ggml.mel_filters(80), frames))


@pytest.mark.parametrize("chip", [ane.Generation.M1, ane.Generation.M2])
def test_each_step_gives_the_logits_of_the_whole_text(tmp_path, chip):
    seeded = Seeded(1)
    whisper = Whisper(seeded.write(tmp_path / "model.bin"), ane.Device.simulate(chip))
    # The first text leaves an odd number of runs behind it, and the second fills the cache.
    for seed, count in ((1, 5), (2, 16)):
        samples = noise(seed, 2.5)
        tokens = np.random.default_rng(seed).integers(100, size=count)
        whisper.listen(samples)
        assert error([whisper.step(token) for token in tokens],
                     seeded.logits(features(seeded, samples), tokens)) < 0.01
    with pytest.raises(ValueError, match="at most 16 tokens"):
        whisper.step(0)


@pytest.fixture(scope="module")
def multilingual(tmp_path_factory):
    seeded = Seeded(2, width=64, layers=1, positions=50, vocabulary=51865, text=8)
    file = seeded.write(tmp_path_factory.mktemp("model") / "model.bin")
    return seeded, file, Whisper(file, ane.Device.simulate())


def test_the_likeliest_language_and_tokens_are_chosen(multilingual):
    seeded, _, whisper = multilingual
    start, language, *prompt = tokens = whisper.tokens(noise(3, 1))
    assert (start, prompt[:2], len(tokens)) == (50258, [50359, 50363], 9)

    logits = seeded.logits(features(seeded, noise(3, 1)), tokens[:-1])
    assert logits[0, language] > logits[0, 50259:50358].max() - 0.05
    for row, token in zip(logits[3:], tokens[4:]):
        assert token <= 50257 and row[token] > row[:50258].max() - 0.05


def test_the_example_prints_the_text_of_each_piece(multilingual, tmp_path):
    _, file, whisper = multilingual
    recording = write_wav(tmp_path / "noise.wav", noise(4, 1.5))
    texts = [whisper.tokens(piece, "de") for piece in _audio.pieces(read_wav(recording), 100)]
    assert [text[1] for text in texts] == [50261, 50261]
    assert example("transcribe.py", file, recording, "de") == [
        f"w{token}" for text in texts for token in text[4:]]


def test_the_other_example_names_the_colour_of_a_picture(tmp_path):
    graph = ane.Graph()
    graph.output(graph.node("GlobalAveragePool", graph.input("image", (1, 3, 224, 224))), "colours")
    graph.write(tmp_path / "model.onnx")
    Image.new("RGBA", (300, 200), (60, 200, 120)).save(tmp_path / "picture.png")
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")

    printed = example("classify.py", *(tmp_path / name for name in (
        "model.onnx", "picture.png", "labels.txt")))
    odds = np.exp([(200 / 255 - 0.456) / 0.224, (120 / 255 - 0.406) / 0.225,
                   (60 / 255 - 0.485) / 0.229])
    assert printed[1::2] == ["green", "blue", "red"]
    assert np.allclose([float(share[:-1]) for share in printed[::2]], 100 * odds / odds.sum(),
                       atol=0.2)


def test_wrong_arguments_are_named(multilingual):
    whisper = multilingual[2]
    for samples, cause in (([[0.5]], "one row"), ([1, 2], "floats"), ([np.nan], "finite"),
                           (noise(1, 2), "16000 samples")):
        with pytest.raises(ValueError, match=cause):
            whisper.listen(samples)
    with pytest.raises(ValueError, match=r"listen\(\) must come first"):
        whisper.step(0)
    with pytest.raises(ValueError, match="no language 'yue'"):
        whisper.transcribe(noise(1, 1), "yue")
    whisper.listen(noise(1, 1))
    with pytest.raises(ValueError, match="no token -1"):
        whisper.step(-1)


@pytest.mark.parametrize("kind, bits", [("q4_0", 4), ("q4_1", 4), ("q5_0", 5), ("q5_1", 5),
                                        ("q8_0", 8)])
def test_quantised_weights_are_within_a_step_of_the_originals(quantise, tmp_path, kind, bits):
    seeded = Seeded(3, width=64, layers=1)
    name = "decoder.blocks.0.mlp.0.weight"
    read = GgmlFile(quantise(seeded.write(tmp_path / "model.bin"), kind))[name]
    blocks = seeded.tensors[name].reshape(-1, 32)
    steps = 2 * abs(blocks).max(axis=1, keepdims=True) / 2**bits
    assert 0.4 < (abs(read.reshape(-1, 32) - blocks) / steps).max() < 1.05


def test_a_file_that_cannot_be_read_is_named(quantise, tmp_path):
    file = Seeded(4, width=256, layers=1).write(tmp_path / "model.bin")
    whole = file.read_bytes()
    for content, cause in ((quantise(file, "q4_k").read_bytes(), "ggml's type 12"),
                           (b"GGUF" + whole[4:], "no ggml file"), (whole[:-1], "cut short"),
                           (whole[:16] + bytes(4) + whole[20:], "damaged header"),
                           (whole.replace(b"ln_post.bias", b"ln_past.bias"), "no tensor")):
        file.write_bytes(content)
        with pytest.raises(ane.Error, match=f"model.bin.*{cause}"):
            Whisper(file)


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)


def wav(kind, bits, rate, channels, sound, extension=b"", size=None):
    form = struct.pack("<HHIIHH", kind, channels, rate, 0, 0, bits) + extension
    return (b"RIFF\0\0\0\0WAVELIST\1\0\0\0x\0fmt " + struct.pack("<I", len(form)) + form + b"data"
            + struct.pack("<I", len(sound) if size is None else size) + sound)


@pytest.mark.parametrize("content", [
    wav(1, 8, 8000, 1, (tone(8000) * 128 + 128.5).astype("u1").tobytes()),
    wav(1, 16, 44100, 2, np.outer(tone(44100), [49152, 16384]).astype("<i2").tobytes()),
    wav(1, 16, 16000, 1, (tone(16000) * 32768).astype("<i2").tobytes(), size=0),
    wav(0xfffe, 24, 48000, 1, (tone(48000) * 2**23).astype("<i4").view("u1").reshape(-1, 4)[:, :3]
        .tobytes(), extension=bytes(8) + b"\1" + bytes(15)),
    wav(3, 32, 16000, 1, tone(16000).astype("<f4").tobytes() + b"\0", size=2**32 - 1),
], ids=["8-bit", "stereo", "no-size", "extensible", "float"])
def test_every_usual_wav_file_gives_the_same_samples(tmp_path, content):
    (tmp_path / "tone.wav").write_bytes(content)
    assert error(read_wav(tmp_path / "tone.wav"), tone(16000)) < 0.01


@pytest.mark.parametrize("content, cause", [(b"ID3" + bytes(99), "no WAV file"),
                                            (wav(7, 8, 8000, 1, b"x"), "not plain PCM"),
                                            (wav(1, 16, 0, 1, b"xx"), "at 0 Hz")],
                         ids=["mp3", "mu-law", "no-rate"])
def test_any_other_recording_is_named(tmp_path, content, cause):
    (tmp_path / "sound.wav").write_bytes(content)
    with pytest.raises(ane.Error, match=cause):
        read_wav(tmp_path / "sound.wav")


def test_a_tone_has_its_power_in_the_spectrogram():
    # Hann's window spreads a tone of amplitude 1/2 over three frequencies, as 25, 50 and 25.
    mel = _audio.spectrogram(tone(16000), np.eye(201), 100)
    assert np.allclose(10 ** (4 * mel[24:27, 50] - 4), [625, 2500, 625], rtol=1e-4)
    assert np.isclose(mel[100, 50], mel.max() - 2)


def test_a_long_recording_is_cut_in_a_pause_and_loses_nothing():
    samples = noise(5, 70)
    samples[27 * 16000:27 * 16000 + 3200] = 0
    pieces = list(_audio.pieces(samples, 3000))
    assert 27 < len(pieces[0]) / 16000 < 27.2 and max(map(len, pieces)) <= 30 * 16000
    assert np.array_equal(np.concatenate(pieces), samples)
