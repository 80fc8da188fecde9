# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Compiles and simulates seeded random graphs, against ONNX Runtime. Prints KTAP."""

import argparse
import tempfile
from pathlib import Path

import onnx

import engine
import graphs
from anerig import checkout, steps
from anerig.paths import BUILD, shown
from graphs.builder import extract
from reference import Reference

COMMAND = "rig/python -m anerig.venvs onnx tests/networks/random_graphs.py"


def shrink(model, inputs, reference, family, folder):
    """Leave in `folder` the first node that fails, after as few others as it needs to."""
    nodes, opset = list(model.graph.node), model.opset_import[0].version

    def attempt(first, last):
        earlier = [name for node in nodes[:first] for name in node.output if name in reference.live]
        part, given = extract(nodes[:last + 1], reference.values, [*inputs, *earlier],
                              [name for name in nodes[last].output], opset)
        failure = engine.check(part, given, Reference(part, given), family, steps.fresh(folder))
        return failure and f"{onnx.printer.to_text(without_weights(part))}\n{failure.message}"

    for last, node in enumerate(nodes):
        # A masked score is no value that a model could give.
        if (node.output[0] in reference.live and abs(reference.values[node.output[0]]).max() < 5e3
                and attempt(0, last)):
            return next(filter(None, (attempt(first, last) for first in range(last, -1, -1))))
    engine.check(model, inputs, reference, family, steps.fresh(folder))
    return f"{onnx.printer.to_text(without_weights(model))}\nNo part of it fails alone."


def without_weights(model):
    graph = onnx.GraphProto()
    graph.CopyFrom(model.graph)
    for tensor in graph.initializer:
        if len(tensor.raw_data) > 80:
            tensor.ClearField("raw_data")
    return graph


def run(seeds, families=engine.FAMILIES, shrinking=True):
    """Yields each case's name, and its Failure or None."""
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            model, inputs, external = graphs.generate(seed)
            reference = Reference(model, inputs)
            for family in families:
                failure = engine.check(model, inputs, reference, family, Path(scratch),
                                       external=external)
                if failure:
                    failure.message += f"\nTo repeat: {COMMAND} --family {family} {seed}"
                if failure and shrinking:
                    folder = BUILD / "graphs" / f"{seed}-{family}"
                    failure.message += (f"\nReduced, in {shown(folder)}:\n"
                                        + shrink(model, inputs, reference, family, folder))
                yield f"seed {seed} on {family}", failure


def seed_range(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser(prog=COMMAND, description=__doc__)
    parser.add_argument("seeds", nargs="+", type=seed_range, metavar="SEED[-SEED]")
    parser.add_argument("--family", choices=engine.FAMILIES, help="default: both")
    parser.add_argument("--whole", action="store_true", help="do not reduce a graph that fails")
    arguments = parser.parse_args()
    checkout.host("anectl")
    seeds = [seed for seeds in arguments.seeds for seed in seeds]
    families = [arguments.family] if arguments.family else engine.FAMILIES
    print(f"KTAP version 1\n1..{len(seeds) * len(families)}")
    failed = False
    for number, (name, failure) in enumerate(run(seeds, families, not arguments.whole), 1):
        if failure:
            print(*(f"# {line}" for line in failure.message.splitlines()), sep="\n")
        print(f"not ok {number} {name} # {failure.kind}" if failure else f"ok {number} {name}",
              flush=True)
        failed |= bool(failure)
    return int(failed)


if __name__ == "__main__":
    steps.main(main)
