# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""make models: real networks and the full suites, on both families, against their targets."""

import fnmatch
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import costs
import engine
import node_tests
import random_graphs
import through_module
import zoo
from anerig import checkout, steps
from anerig.paths import BUILD, shown

REPORT = BUILD / "models.json"
GRAPHS = 500
IN_GUEST = ("resnet18", "whisper-tiny")
SOCS = ("t8103", "t8112", "t6021")

# The most that each figure may be, for the networks that match.
TARGETS = [
    ("*", "error", 0.02),
    # SiLU's table of 33 knots alone gives 4.6%, when it is put into PyTorch.
    ("yolov8n", "scores_error", 0.05),
    ("mobilenet-v1", "tasks", 45),
    ("whisper-tiny*", "tasks", 3100),
    *((pattern, "bytes_ratio", 1.3) for pattern in ("resnet*", "mobilenet*", "yolo*")),
    ("whisper-tiny*", "bytes", 0.6e9),
    ("whisper-tiny*", "scratch_bytes", 20e6),
    ("whisper-tiny*", "fast_ms", 40),
    ("resnet50", "time_ratio", 2),
    ("whisper-base", "time_ratio", 2),
    ("*", "memory_ratio", 2.5),
]

COLUMNS = {
    "Network": "{network}", "Chip": "{family}", "Error": "{error:.2%}", "Top": "{top}",
    "Tasks": "{tasks:,}", "Multiply-adds": "{multiply_adds_ratio:.2f}×",
    "Traffic, MB": "{megabytes:.1f} {bytes_ratio:.2f}×", "Scratch, MB": "{scratch_megabytes:.1f}",
    "Silicon/Apple/inferred, %": "{evidence}", "Estimate, ms": "{fast_ms:.1f} to {slow_ms:.1f}",
    "Compile/session, s": "{compile_seconds:.2f}/{session_seconds:.2f}",
    "Peak": "{memory_ratio:.2f}×",
}


def relative_error(got, expected):
    return float(np.linalg.norm(got.astype(np.float64) - expected) / np.linalg.norm(expected))


def accuracy(got, expected, network):
    figures = {"error": relative_error(got, expected), "top_classes": None}
    if network.name == "yolov8n":
        # The boxes are in pixels, and would hide any error of the scores.
        figures["scores_error"] = relative_error(got[:, 4:], expected[:, 4:])
        got, expected = got[:, 4:].max(2), expected[:, 4:].max(2)
    if expected.ndim == 2:
        figures["top_classes"] = [int(got.argmax()), int(expected.argmax())]
    return figures


def measure(network, family, folder):
    exported, compiled = network.folder(), folder / "model.anem"
    sample = np.load(exported / "input.npy")
    row = costs.side_by_side(exported / "model.onnx", compiled, family,
                             {"input": sample.shape} if network.dynamic else None)
    about = json.loads(engine.anectl("inspect", compiled, "--json"))
    got = engine.simulate(compiled, {"input": sample}, ["output"])["output"]
    expected = np.load(exported / "expected.npy")
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        raise engine.Failure("wrong", f"the output is {got.dtype} {got.shape}")
    work = about["work"]
    return {"network": network.name, "family": family, "exporter": network.exporter,
            "opset": network.opset, **accuracy(got, expected, network), **work, **row,
            "multiply_adds_ratio": work["multiply_adds"] / work["least_multiply_adds"],
            "bytes_ratio": work["bytes"] / work["least_bytes"],
            "scratch_bytes": about["scratch_size"],
            "fast_ms": about["estimate_ns"]["fast"] / 1e6,
            "slow_ms": about["estimate_ns"]["slow"] / 1e6,
            "time_ratio": row["compile_seconds"] / row["session_seconds"],
            "memory_ratio": row["peak_bytes"] / row["file_bytes"]}


def misses(row):
    for pattern, figure, most in TARGETS:
        if fnmatch.fnmatch(row["network"], pattern) and not row[figure] <= most:
            yield f"{figure} is {row[figure]:.4g}, above {most:g}"
    if row["top_classes"] and len(set(row["top_classes"])) > 1:
        yield "the top class is {}, not {}".format(*row["top_classes"])


def cells(row):
    classes, evidence = row["top_classes"], row["tasks_by_evidence"]
    extra = {"top": "" if not classes else "same" if len(set(classes)) == 1 else "OTHER",
             "megabytes": row["bytes"] / 1e6, "scratch_megabytes": row["scratch_bytes"] / 1e6,
             "evidence": "/".join(f"{100 * evidence[kind] / row['tasks']:.0f}"
                                  for kind in ("silicon", "apple", "inferred"))}
    return [text.format(**row, **extra) for text in COLUMNS.values()]


def networks(names, missed):
    rows = []
    for name in names:
        for family in engine.FAMILIES:
            steps.say(f"compiling and simulating {name} for {family}")
            try:
                with tempfile.TemporaryDirectory() as folder:
                    rows.append(measure(zoo.NETWORKS[name], family, Path(folder)))
                missed += [f"{name} on {family}: {miss}" for miss in misses(rows[-1])]
            except engine.Failure as failure:
                missed.append(f"{name} on {family} is {failure.kind}: {failure.message}")
    if rows:
        lines = [list(COLUMNS), *map(cells, rows)]
        widths = [max(map(len, column)) for column in zip(*lines)]
        for first, *rest in lines:
            print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
        for row in rows:
            if "scores_error" in row:
                print("The error of {network}'s scores alone is {scores_error:.2%} on {family}."
                      .format(**row))
        print("\nThe times to run are a cost model's estimates. Nothing here ran on silicon.\n",
              flush=True)
    return rows


def operators(missed):
    steps.say("running ONNX's node tests")
    part = {}
    for family, tally in node_tests.run().items():
        print(f"Node tests on {family}: of {tally.tests}, {tally.compiled:.1%} compile and "
              f"{len(tally.wrong)} are wrong. Refused:",
              *(f"{count:5} {reason}" for reason, count in tally.reasons()), sep="\n", flush=True)
        missed += [f"{name} on {family}: {message}" for name, message in tally.wrong.items()]
        if tally.compiled < node_tests.LEAST_COMPILED:
            missed.append(f"only {tally.compiled:.1%} of the node tests compile on {family}")
        part[family] = {**vars(tally), "compiled": tally.compiled, "reasons": dict(tally.reasons())}
    return part


def graphs(missed):
    steps.say(f"running {GRAPHS} random graphs")
    failures = {name: failure for name, failure in random_graphs.run(range(GRAPHS)) if failure}
    part = {kind: [name for name, failure in failures.items() if failure.kind == kind]
            for kind in ("wrong", "refused")}
    print(f"Random graphs: of {GRAPHS} on each family, {len(part['wrong'])} are wrong and "
          f"{len(part['refused'])} refused.", flush=True)
    missed += [f"{name}: {failure.message}" for name, failure in failures.items()]
    return {"count": GRAPHS, **part}


def module(soc, missed):
    steps.say(f"running {' and '.join(IN_GUEST)} through the module on {soc}")
    problems = through_module.run(soc, IN_GUEST)
    for name, problem in problems.items():
        print(f"Through the module on {soc}: {name}",
              "FAILED" if problem else "gives the simulator's bits, and loads nothing to run again",
              flush=True)
        missed += [f"{name} on {soc}: {problem}"] if problem else []
    return problems


def main():
    known = [*zoo.NETWORKS, "node-tests", "graphs", *(f"module-{soc}" for soc in SOCS)]
    patterns = sys.argv[1:] or ["*"]
    for pattern in patterns:
        if not fnmatch.filter(known, pattern):
            raise steps.RigError(f"no part of `make models` matches {pattern!r}. "
                                 f"There are: {' '.join(known)}")
    chosen = [name for name in known if any(fnmatch.fnmatch(name, p) for p in patterns)]

    REPORT.unlink(missing_ok=True)
    checkout.host("anectl")
    missed = []
    report = {"networks": networks([name for name in chosen if name in zoo.NETWORKS], missed),
              "node_tests": operators(missed) if "node-tests" in chosen else None,
              "graphs": graphs(missed) if "graphs" in chosen else None,
              "module": {soc: module(soc, missed) for soc in SOCS if f"module-{soc}" in chosen}}
    report |= {"missed": missed, "met": not missed}
    steps.update(REPORT, json.dumps(report, indent=1).encode() + b"\n")
    for miss in missed:
        print(steps.printable(f"MISSED {miss}"))
    print(f"{len(missed) or 'No'} targets are missed. All figures are in {shown(REPORT)}.")
    return int(bool(missed))


if __name__ == "__main__":
    steps.main(main)
