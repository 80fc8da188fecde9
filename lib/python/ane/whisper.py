# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Speech to text with both halves of Whisper on the engine.

    from ane.whisper import Whisper, read_wav

    print(Whisper("ggml-tiny.bin").transcribe(read_wav("speech.wav")))

The model is a file of whisper.cpp's. The host makes the spectrogram, looks up each token's
embedding and picks the next token. All keys and values stay in the engine's memory.
"""

from __future__ import annotations

import errno
import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import Device, Error, Generation, _audio, _whisper_graphs, compile
from ._audio import read_wav
from ._ggml import GgmlFile
from ._whisper_graphs import ports

__all__ = ["LANGUAGES", "Whisper", "read_wav"]

#: In the order of their tokens. Only large-v3 and later models have the last.
LANGUAGES = tuple("""
    en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur
    hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si
    km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha
    ba jw su yue""".split())

# The vocabulary is text, <end>, <start>, the languages, and then these, counted from its end.
_TRANSLATE, _TRANSCRIBE, _NO_TIMESTAMPS = -1507, -1506, -1502
_ENGLISH_VOCABULARY = 51864
_ENGLISH_END = 50256
_HIDDEN = -10000


class Whisper:
    """A model that is compiled and loaded. Use it from one thread at a time."""

    def __init__(self, path: str | os.PathLike[str], device: Device | None = None) -> None:
        device = device or Device.open()
        self._file = file = GgmlFile(path)
        target = device.info.generation or Generation.M1
        heard, past, following = (ports(kind, file.decoder.layers)
                                  for kind in ("heard", "past", "next"))
        #: The two halves, as ane.LoadedModel.
        self.encoder = device.load(
            compile(_whisper_graphs.encoder(file), target=target, plain=heard))
        self.decoder = device.load(
            compile(_whisper_graphs.decoder(file), target=target, plain=heard + past + following))
        for name in heard:
            self.decoder.inputs[name].bind(self.encoder.outputs[name])
        for name, source in zip(past, following):
            self.decoder.inputs[name].bind(self.decoder.outputs[source])
        self._cache = [self.decoder.inputs[name] for name in past]
        self._frames = 2 * file.encoder.positions
        self._position: int | None = None

    def listen(self, samples: ArrayLike) -> None:
        """Encode up to 30 seconds of mono sound at 16 kHz, and start a new text."""
        self._position = None
        sound = _mono(samples)
        if len(sound) > self._frames * _audio.HOP:
            raise ValueError(f"the model hears {self._frames * _audio.HOP} samples at a time, not "
                             f"{len(sound)}. transcribe() takes any number")
        self.encoder.inputs["mel"].write(
            _audio.spectrogram(sound, self._file.filters, self._frames)[None])
        self.encoder.run()
        # A run that failed would otherwise leave the cache with no result.
        for tensor in self._cache:
            tensor.write(np.zeros(tensor.shape, np.float16))
        self._position = 0

    def step(self, token: int) -> NDArray[np.float32]:
        """Add a token to the text, and return the logits of the next."""
        file, position = self._file, self._position
        if position is None:
            raise ValueError("listen() must come first, and again after an error")
        if position == file.decoder.positions:
            raise ValueError(f"a text has at most {position} tokens")
        if not 0 <= token < file.vocabulary:
            raise ValueError(f"there is no token {token}")
        mask = np.full((1, file.decoder.positions), _HIDDEN, np.float32)
        mask[0, -1 - position:] = 0
        embedding = np.add(file["decoder.token_embedding.weight"][token],
                           file["decoder.positional_embedding"][position], dtype=np.float32)

        self._position = None
        self.decoder.inputs["mask"].write(mask)
        self.decoder.inputs["embedding"].write(embedding[None])
        self.decoder.run()
        logits: NDArray[np.float32] = self.decoder.outputs["logits"].read(np.float32)[0]
        self._position = position + 1
        return logits

    def tokens(self, samples: ArrayLike, language: str | None = None) -> list[int]:
        """The likeliest token at each step for up to 30 seconds, with the prompt and the end."""
        size = self._file.vocabulary
        if size < _ENGLISH_VOCABULARY:
            raise Error(errno.ENOEXEC, f"{self._file.name} lacks Whisper's special tokens")
        multilingual = size > _ENGLISH_VOCABULARY
        end = _ENGLISH_END + multilingual
        start, first, last = end + 1, end + 2, size + _TRANSLATE
        known = LANGUAGES[:last - first if multilingual else 1]
        if language is not None and language not in known:
            raise ValueError(f"the model knows no language {language!r}, only: {' '.join(known)}")

        self.listen(samples)
        logits = self.step(start)
        text = [start]
        if multilingual:
            spoken = known.index(language) if language else int(logits[first:last].argmax())
            text += [first + spoken, size + _TRANSCRIBE]
        text.append(size + _NO_TIMESTAMPS)
        for token in text[1:-1]:
            self.step(token)
        while text[-1] != end and len(text) <= self._file.decoder.positions:
            text.append(int(self.step(text[-1])[:end + 1].argmax()))
        return text

    def transcribe(self, samples: ArrayLike, language: str | None = None) -> str:
        """Mono sound at 16 kHz, of any length. With no language, such as "en", it is detected."""
        words = self._file.tokens[:_ENGLISH_END + (self._file.vocabulary > _ENGLISH_VOCABULARY)]
        spelled = [words[token] for piece in _audio.pieces(_mono(samples), self._frames)
                   for token in self.tokens(piece, language) if token < len(words)]
        return b"".join(spelled).decode(errors="replace").strip()


def _mono(samples: ArrayLike) -> NDArray[np.float32]:
    sound = np.asarray(samples)
    if sound.ndim != 1 or sound.dtype.kind != "f" or not np.isfinite(sound).all():
        raise ValueError("sound must be one row of finite floats, of about -1 to 1, as read_wav() "
                         "gives")
    return sound.astype(np.float32, copy=False)
