# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make whisper-check: OpenAI's weights on recorded speech. Arguments are patterns of checks.

It runs in the torch environment of anerig.venvs.
"""

import fnmatch
import functools
import json
import os
import re
import shutil
import subprocess
import sys

from anerig import checkout, steps, whisper, whisper_cpp
from anerig.paths import BUILD, RIG

MODELS, CHIPS = ("tiny", "base"), ("m1", "m2")
WORDS_FOR_ONE_ERROR = 50
NEAR_TIE = 0.1


def words(command, saying="", **environment):
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if result.returncode or saying not in result.stderr:
        raise steps.RigError(f"{command[0]} failed:\n{result.stderr}")
    return re.findall(r"[\w']+", result.stdout.lower())


def distance(first, second):
    """Words changed, added or left out."""
    row = range(len(second) + 1)
    for i, word in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def whisper_cli(tree, model, clip):
    return [tree / "bin/whisper-cli", "-nt", "-t", "1", "-m", model, "-f", clip]


@functools.cache
def stock(name, clip):
    return words(whisper_cli(whisper_cpp.tree(), whisper.model(name), clip))


def verdict(texts, expected):
    wrong, count = sum(map(distance, texts, expected)), sum(map(len, expected))
    return (0 < count and wrong * WORDS_FOR_ONE_ERROR <= count,
            f"{wrong} of {count} words differ from stock whisper.cpp's")


def encoder(name, chip):
    checkout.host("ane-whisper")
    clips = whisper_cpp.clips()
    texts = [words([whisper.LAUNCHER, *whisper_cli(whisper_cpp.tree(), whisper.model(name), clip)],
                   f"runs on: simulated {chip.upper()}", ANE_SIM=chip) for clip in clips]
    return verdict(texts, [stock(name, clip) for clip in clips])


def decoder(name, chip):
    """PyTorch gets our tokens, so that a near tie does not part the two for the rest of a clip."""
    checkout.host("ane_python")
    sys.path.insert(0, str(BUILD / "python"))
    import torch
    import transformers

    import ane.whisper

    transformers.logging.disable_progress_bar()
    repository = f"openai/whisper-{name}"
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(
        repository, dtype=torch.float32)
    processor = transformers.WhisperProcessor.from_pretrained(repository)
    ours = ane.whisper.Whisper(whisper.model(name),
                               ane.Device.simulate(ane.Generation[chip.upper()]))
    prompt = processor.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"])

    right, gaps = True, []
    for clip in whisper_cpp.clips():
        samples = ane.whisper.read_wav(clip)
        tokens = ours.tokens(samples)
        right &= tokens[:len(prompt)] == prompt and tokens[-1] == processor.tokenizer.eos_token_id
        with torch.no_grad():
            logits = theirs(**processor(samples, sampling_rate=16000, return_tensors="pt"),
                            decoder_input_ids=torch.tensor([tokens[:-1]])).logits[0]
        gaps += [float(row.max() - row[token])
                 for row, token in zip(logits[len(prompt) - 1:], tokens[len(prompt):])]
    return (right and max(gaps) <= NEAR_TIE,
            f"{sum(gap > 0 for gap in gaps)} of {len(gaps)} tokens differ from PyTorch's"
            + (f", by at most {max(gaps):.3f} in its logits" if any(gaps) else "")
            + ("" if right else "; a prompt or an end is wrong"))


def guest(name, soc, options, saying):
    clip = whisper_cpp.clips()[1]
    with steps.scratch(BUILD / "whisper") as share:
        shutil.copytree(whisper_cpp.tree("arm64"), share / "stock", symlinks=True)
        shutil.copy(whisper.model(name), share / "model.bin")
        shutil.copy(clip, share / "clip.wav")
        with checkout.cross("ane-whisper"):
            for file in ("bin/ane-whisper", "lib/libane-whisper.so"):
                (share / file).parent.mkdir()
                shutil.copy(checkout.CROSS / file, share / file)
        # A beam search takes minutes on an emulated CPU.
        text = words([RIG / "run", "--soc", soc, "--kernel", "release", "--tools", "none",
                      *options, "--share", share, "--stats", share / "stats.json", "--",
                      "/share/bin/ane-whisper", "/share/stock/bin/whisper-cli", "-nt", "-bs", "1",
                      "-t", "2", "-m", "/share/model.bin", "-f", "/share/clip.wav"], saying)
        jobs = json.loads((share / "stats.json").read_text())["jobs"]
    right, remark = verdict([text], [stock(name, clip)])
    return right and jobs > 0, f"{remark}; jobs through the module: {jobs}"


def main():
    checks = {f"{check.__name__}-{name}-{chip}": functools.partial(check, name, chip)
              for check in (encoder, decoder) for name in MODELS for chip in CHIPS}
    checks["guest-tiny-t8103"] = functools.partial(guest, "tiny", "t8103", ["--silent"], "T8103")
    # The first job faults, so the words come from the second try.
    checks["guest-tiny-t8112"] = functools.partial(guest, "tiny", "t8112", ["--set=fault_jobs=1"],
                                                   "once more")
    chosen = [name for name in checks
              if any(fnmatch.fnmatch(name, pattern) for pattern in sys.argv[1:] or ["*"])]
    if not chosen:
        raise steps.RigError(f"no check matches. There are: {' '.join(checks)}")

    failed = 0
    for name in chosen:
        try:
            right, remark = checks[name]()
        except (steps.RigError, OSError) as error:
            right, remark = False, str(error)
        failed += not right
        print(f"{name:<18}{'ok' if right else 'FAILED':<8}{remark}", flush=True)
    print(f"{len(chosen) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    steps.main(main)
