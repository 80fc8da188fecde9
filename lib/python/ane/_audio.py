# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""From a WAV file to Whisper's spectrograms."""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error

RATE = 16000
HOP = 160
_WINDOW = 400
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xfffe
_RATES = range(1000, 768001)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset = 12
    while offset + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, offset)
        # A program that wrote to a pipe could not go back to fill in the size.
        size = size or (len(data) if name == b"data" else 0)
        yield name, data[offset + 8:offset + 8 + size]
        offset += 8 + size + size % 2


def read_wav(path: str | os.PathLike[str]) -> NDArray[np.float32]:
    """Mono samples at 16 kHz, from integers or floats of any usual size, rate and channels."""
    def refusal(fault: str) -> Error:
        return Error(errno.EINVAL, f"{os.fspath(path)!r} {fault}. 'ffmpeg -i FILE speech.wav' "
                     "converts a recording")

    with open(path, "rb") as file:
        data = file.read()
    chunks = dict(_chunks(data)) if data[:4] + data[8:12] == b"RIFFWAVE" else {}
    form = chunks.get(b"fmt ", b"")
    if len(form) < 16 or b"data" not in chunks:
        raise refusal("is no WAV file")
    kind, channels, rate, bits = struct.unpack_from("<HHI6xH", form)
    if kind == _EXTENSIBLE:
        kind = int.from_bytes(form[24:26], "little")
    if bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(kind, ()):
        raise refusal(f"has {bits}-bit samples of format {kind}, which is not plain PCM")
    if not channels or rate not in _RATES:
        raise refusal(f"has {channels} channels at {rate} Hz")

    size, sound = bits // 8, chunks[b"data"]
    raw = np.frombuffer(sound, "u1", len(sound) - len(sound) % (size * channels)).reshape(-1, size)
    samples: NDArray[Any]
    if kind == _FLOAT:
        samples = raw.view(f"<f{size}")
    elif size == 1:
        samples = raw / 128 - 1
    else:
        samples = np.pad(raw, ((0, 0), (4 - size, 0))).view("<i4") / 2**31
    samples = samples.reshape(-1, channels).mean(axis=1)

    if rate != RATE and (count := len(samples) * RATE // rate):
        samples = np.fft.irfft(np.fft.rfft(samples), count) * (count / len(samples))
    return samples.astype(np.float32)


def pieces(samples: NDArray[Any], frames: int) -> Iterator[NDArray[Any]]:
    """Parts that fit a spectrogram. Each cut is at the quietest tenth of a second near its end."""
    most, pause = frames * HOP, RATE // 10
    pauses = max(1, most // 6 // pause)
    while len(samples) > most:
        start = most - pauses * pause
        quietest = np.square(samples[start:most]).reshape(pauses, -1).sum(axis=1).argmin()
        piece, samples = np.split(samples, [start + quietest * pause + pause // 2])
        yield piece
    if len(samples):
        yield samples


def spectrogram(samples: NDArray[Any], filters: NDArray[Any], frames: int) -> NDArray[np.float32]:
    """Bins x frames, filled up with silence."""
    padded = np.pad(np.pad(samples, (0, frames * HOP - len(samples))), _WINDOW // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::HOP][:frames]
    power = np.abs(np.fft.rfft(windows * np.hanning(_WINDOW + 1)[:-1])) ** 2
    level = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.asarray((np.maximum(level, level.max() - 8) + 4) / 4, np.float32)
