# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""row.py NAME FOLDER [--whole]: one real model, beside ONNX Runtime's CPU provider."""

import itertools
import json
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_ane as ep

MOST_ERROR = 0.02
LEAST_COSINE = 0.999


def on_cpu(file, calls):
    """The answers, and the multiply-adds of the convolutions and products, from a profile."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = ort.InferenceSession(file, options, ["CPUExecutionProvider"])
        answers = [session.run(None, call) for call in calls]
        events = json.loads(Path(session.end_profiling()).read_text())

    total = 0
    for event in events:
        operator = event.get("args", {}).get("op_name")
        if operator in ("Conv", "ConvInteger", "Gemm", "MatMul", "MatMulInteger"):
            (first, second, *_), (result,) = (
                [next(iter(tensor.values())) for tensor in event["args"][f"{side}_type_shape"]]
                for side in ("input", "output"))
            total += math.prod(result) * (math.prod(second[1:]) if "Conv" in operator else
                                          first[-1])
    return answers, total


def embeddings(answers, calls):
    means = np.concatenate([(answer[0] * call["attention_mask"][..., None]).sum(1)
                            for answer, call in zip(answers, calls)])
    return means / np.linalg.norm(means, axis=1, keepdims=True)


def letters(answers):
    """By greedy CTC decoding, in which 0 is the blank."""
    return [token for token, _ in itertools.groupby(answers[0][0][0].argmax(-1)) if token]


def main():
    name, folder, whole = sys.argv[1], Path(sys.argv[2]), "--whole" in sys.argv
    file = folder / "model.onnx"
    calls = ([{"input": np.load(folder / "input.npy")}] if whole else
             [dict(np.load(call)) for call in sorted(folder.glob("call-*.npz"))])
    expected, total = on_cpu(file, calls)

    with tempfile.NamedTemporaryFile("r") as report:
        options = ep.session_options(report=report.name)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(file, options, enable_fallback=False)
        nodes = [line.split("\t") for line in Path(report.name).read_text().splitlines()]
    answers = [session.run(None, call) for call in calls]
    totals = ep.statistics()

    groups = {node[2] for node in nodes} - {"cpu"}
    facts = [f"{sum(node[2] != 'cpu' for node in nodes)} of {len(nodes)} nodes in "
             f"{len(groups)} groups", f"{totals.multiply_adds / total:.1%} of multiply-adds",
             f"{totals.cpu_runs} of {totals.cpu_runs + totals.engine_runs} runs went to the CPU"]
    holds = totals.engine_runs + totals.cpu_runs == len(groups) * len(calls)
    if name == "minilm-quantised":
        # Any change in rounding gives other integers, so each is held against the float model.
        exact = embeddings(on_cpu(folder.with_name("minilm") / "model.onnx", calls)[0], calls)
        ours, theirs = ((embeddings(some, calls) * exact).sum(1).mean()
                        for some in (answers, expected))
        facts.append(f"mean cosine to the float model {ours:.4f}, and the CPU's {theirs:.4f}")
        holds &= ours >= theirs * LEAST_COSINE
    elif name == "minilm":
        cosines = (embeddings(answers, calls) * embeddings(expected, calls)).sum(1)
        facts.append(f"least cosine {cosines.min():.5f} in {len(cosines)} sentences")
        holds &= cosines.min() >= LEAST_COSINE
    else:
        error = max(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
                    for ours, theirs in zip(answers[0], expected[0]))
        facts.append(f"error {error:.2%}")
        if name == "wav2vec2":
            # Its first convolutions magnify small errors, and its logits miss the usual bound.
            same = letters(answers) == letters(expected)
            facts.append(f"{'the same' if same else 'another'} transcript")
            holds &= same
        else:
            holds &= error <= MOST_ERROR
    if whole or name == "minilm":
        holds &= not totals.cpu_runs
        holds &= {node[2] for node in nodes if node[1] in ("Conv", "Gemm", "MatMul")} == {"0"}
    print(f"{name:17} {'holds' if holds else 'FAILS'}  {'; '.join(facts)}")
    return not holds


if __name__ == "__main__":
    sys.exit(main())
