# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Real photographs and speech, from packages. Documentation/networks.rst has the credits."""

import wave
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

CLIPS = Path("/usr/share/pocketsphinx/test/data/librivox")
SAMPLE_RATE = 16000


def photograph():
    """A cat."""
    return Image.fromarray(skimage.data.chelsea())


def other_photographs():
    return [Image.fromarray(load())
            for load in (skimage.data.astronaut, skimage.data.coffee, skimage.data.rocket)]


def speech():
    """Five sentences of a novel, read aloud."""
    clips = []
    for file in sorted(CLIPS.glob("*.wav")):
        with wave.open(str(file)) as clip:
            clips.append(np.frombuffer(clip.readframes(clip.getnframes()), "<i2"))
    if not clips:
        raise SystemExit(f"there is no recording in {CLIPS}; install pocketsphinx-testdata")
    return np.concatenate(clips).astype(np.float32) / 32768
