#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Transcribes a recording, with Whisper's encoder and decoder both on the engine.

    python3 transcribe.py ggml-tiny.bin SPEECH.wav [LANGUAGE]

The model is a file of whisper.cpp's. Set ANE_SIM=1 on a machine with no engine.
"""

import sys

from ane.whisper import Whisper, read_wav


def main(model: str, recording: str, language: str | None = None) -> None:
    samples = read_wav(recording)
    print(Whisper(model).transcribe(samples, language))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(str(error))
