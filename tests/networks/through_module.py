# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs networks through the module, and compares each bit with the simulator's. Prints KTAP."""

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx

import engine
import small
import zoo
from anerig import checkout, steps
from anerig.paths import BUILD, RIG, TOP
from anerig.socs import SOCS
from reference import Reference


def counter_offset(name):
    header = (TOP / "model/include/ane_control.h").read_text()
    base = re.search(r"#define ANE_CONTROL_COUNTERS (\w+)", header)[1]
    return int(base, 0) + 8 * re.findall(r"^\tANE_COUNTER_(\w+),", header, re.M).index(name)


def prepare(name, family, folder):
    """Fill a folder with the compiled model and its inputs. Returns the simulator's outputs."""
    if name in small.NETWORKS:
        model, inputs = small.NETWORKS[name]()
        onnx.save(model, source := folder / "model.onnx")
        outputs = [port.name for port in model.graph.output]
    else:
        source = zoo.NETWORKS[name].folder() / "model.onnx"
        inputs, outputs = {"input": np.load(source.with_name("input.npy"))}, ["output"]
    compiled = engine.compile_file(source, folder / "model.anem", family,
                                   {name: values.shape for name, values in inputs.items()})
    results = engine.simulate(compiled, inputs, outputs)
    if name in small.NETWORKS:
        reference = Reference(model, inputs)
        for problem in filter(None, map(reference.difference, results, results.values())):
            raise engine.Failure("wrong", problem)
    return results


def judge(soc, folder, simulated):
    for run in ("first", "second"):
        for name, values in simulated.items():
            if np.load(folder / f"{run}-{name}.npy").tobytes() != values.tobytes():
                return f"the {run} run's {name} is not the simulator's"
    first, second = json.loads((folder / "loads.json").read_text())
    if second or bool(first) != bool(SOCS[soc].firmware):
        return f"the first run loaded {first} programs, and the second {second}"
    return None


def run(soc, names, rig_options=()):
    """What is wrong with each network, in one boot."""
    family = "m2" if SOCS[soc].firmware else "m1"
    with steps.scratch(BUILD / "guest") as top:
        try:
            simulated = {name: prepare(name, family, steps.fresh(top / name)) for name in names}
        except engine.Failure as failure:
            return dict.fromkeys(names, failure.message)
        with checkout.cross("ane_python"):
            shutil.copytree(checkout.CROSS / "python/ane", top / "ane")
        shutil.copy(Path(__file__).with_name("in_guest.py"), top)
        for path in (top, *top.rglob("*")):
            path.chmod(0o777)
        status = subprocess.call(
            [RIG / "run", f"--soc={soc}", "--silent", "--cpus=1", "--tools=none", f"--share={top}",
             *rig_options, "--", "python3", "-B", "/share/in_guest.py",
             str(counter_offset("FIRMWARE_LOADS")), *(f"/share/{name}" for name in names)],
            stdin=subprocess.DEVNULL)
        return {name: f"rig/run ended with status {status}" if status
                else judge(soc, top / name, simulated[name]) for name in names}


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     epilog="Other options, as --NAME=VALUE, go to rig/run.")
    parser.add_argument("soc", choices=SOCS)
    parser.add_argument("networks", nargs="*", help="default: the small ones")
    arguments, rig_options = parser.parse_known_args()
    for name in set(arguments.networks) - {*small.NETWORKS, *zoo.NETWORKS}:
        parser.error(f"there is no network {name!r}")
    checkout.host("anectl")
    problems = run(arguments.soc, arguments.networks or list(small.NETWORKS), rig_options)
    print(f"KTAP version 1\n1..{len(problems)}")
    for number, (name, problem) in enumerate(problems.items(), 1):
        print(f"not ok {number} {name} # {' '.join(problem.split())}" if problem
              else f"ok {number} {name}")
    return int(any(problems.values()))


if __name__ == "__main__":
    steps.main(main)
