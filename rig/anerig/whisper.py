# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make whisper: stock whisper.cpp, with its encoder on the engine or on the simulated one."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import checkout, venvs, whisper_cpp
from .paths import BUILD, CACHE, RIG, TOP
from .steps import RigError, Step, cached, digest, say

LAUNCHER = BUILD / "bin/ane-whisper"
MODELS = ("tiny", "tiny.en", "base", "base.en", "small", "small.en", "medium", "medium.en",
          "large-v2", "large-v3", "large-v3-turbo")


def model(name: str) -> Path:
    """The ggml file of one of OpenAI's models."""
    file = CACHE / f"whisper/ggml-{name}.bin"

    def convert(step: Step) -> None:
        step.run(venvs.python("hub"), "-m", "anerig.ggml", f"openai/whisper-{name}", file)

    return cached(file, digest(RIG / "anerig/ggml.py"), f"fetching Whisper {name}", convert)


def _file(variable: str, name: str, otherwise: str = "") -> Path:
    path = Path(os.path.expanduser(name)).absolute()
    if not path.is_file():
        raise RigError(f"{variable}={name!r} is not a file{otherwise}")
    return path


def transcribe(audio: str, name: str) -> int:
    """With no apt to fetch with, this takes the system's whisper-cli."""
    name = name or "tiny"
    clip = _file("AUDIO", audio) if audio else None
    weights = model(name) if name in MODELS else _file(
        "MODEL", name, f", nor one of {', '.join(MODELS)}")
    program = (whisper_cpp.tree() / "bin" if shutil.which("apt-get") else Path()) / "whisper-cli"
    clip = clip or whisper_cpp.clips()[0]
    checkout.host("ane-whisper")

    engine = any(Path("/sys/bus/platform/drivers/ane").glob("*/accel"))
    if not engine and not os.environ.get("ANE_SIM"):
        say("this machine has no Neural Engine, so a simulated M1 runs the encoder")
        os.environ["ANE_SIM"] = "m1"
    with tempfile.TemporaryFile("w+", errors="replace") as transcript:
        with subprocess.Popen([LAUNCHER, program, "--no-prints", "--no-timestamps", "-m", weights,
                               "-f", clip], stdout=transcript, stderr=subprocess.PIPE, text=True,
                              errors="replace") as process:
            # ggml first looks for its back ends where Debian would have installed them.
            sys.stderr.writelines(line for line in process.stderr or ()
                                  if "failed to enumerate" not in line)
        transcript.seek(0)
        text = transcript.read()
    if process.returncode:
        raise RigError("whisper.cpp gave no transcript")
    print(text.strip())
    return 0


def check(patterns: list[str]) -> int:
    script = TOP / "integrations/whisper/tests/real_weights.py"
    return subprocess.call([venvs.python("torch"), script, *patterns])
