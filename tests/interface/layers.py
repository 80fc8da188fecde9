# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Proves that each library uses only those below it: layers.py LIBRARIES.tsv

Link lines alone can't: a static library may call anything that its users happen to link. So this
also reads the undefined symbols of each object, and where its headers come from.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]

# A folder may also use whatever these may use.
MAY_USE = {
    "lib/base": [],
    "lib/isa": ["lib/base"],
    "lib/program": ["lib/isa"],
    "lib/reference": ["lib/program"],
    "lib/datapath": ["lib/isa"],
    "lib/runtime": ["lib/program", "lib/datapath", "include/uapi"],
    "lib/compiler": ["lib/program"],
    "lib/c": ["lib/runtime"],
    "lib/python": ["lib/c", "lib/compiler", "lib/reference"],
    "model": ["lib/datapath"],
}

# The folder of each public header in include/ane.
PUBLIC = {header: layer for layer, headers in {
    "lib/base": "error export file generation half shape text unique_fd version",
    "lib/isa": "fields isa",
    "lib/program": "dense inspect model npy program task tensor",
    "lib/compiler": "cache compiler graph",
    "lib/reference": "reference",
    "lib/datapath": "engine",
    "lib/runtime": "buffer datapath device fence loaded_model network runtime verify",
}.items() for header in headers.split()}


def below(layer: str) -> set[str]:
    return {layer}.union(*(below(lower) for lower in MAY_USE.get(layer, [])))


def layer_of(path: Path) -> str | None:
    """None for the public headers, and for what is not the project's."""
    path = path.resolve()
    if not path.is_relative_to(TOP) or path == TOP / "include":
        return None
    parts = path.relative_to(TOP).parts
    return "/".join(parts[:2] if parts[0] in ("lib", "include") else parts[:1])


def symbols(file: str, kinds: str) -> set[str]:
    table = subprocess.check_output(["nm", "--portability", "--extern-only", file], text=True)
    return {words[0] for words in map(str.split, table.splitlines()) if words[1] in kinds}


@dataclass
class Target:
    name: str
    layer: str
    links: list[str]
    include_folders: list[str]
    objects: list[str]


def read_targets(file: Path) -> dict[str, Target]:
    targets = {}
    for row in file.read_text().splitlines():
        name, folder, *lists = row.split("\t")
        targets[name] = Target(name, layer_of(Path(folder)) or folder,
                               *([item for item in text.split(";") if item] for text in lists))
    return targets


def uses(target: Target, targets: dict[str, Target],
         owners: dict[str, str]) -> Iterator[tuple[str | None, str]]:
    """Each layer that the target depends on, and how."""
    for link in target.links:
        if link.startswith("ane"):
            other = targets.get(link.removesuffix("_private"))
            yield other.layer if other else link, f"links {link}"
    for folder in target.include_folders:
        yield layer_of(Path(folder)), f"looks for headers in {folder}"
    for file in target.objects:
        for symbol in sorted(symbols(file, "Uw") & owners.keys()):
            yield owners[symbol], f"refers to {symbol} in {Path(file).name}"
    for source in (TOP / target.layer).rglob("*.[ch]*"):
        if source.suffix in (".h", ".cpp") and not {"tests", "fuzz"} & set(
                source.relative_to(TOP).parts):
            text = source.read_text()
            for header in re.findall(r'^#include "(\.\./.*)"', text, re.M):
                yield layer_of(source.parent / header), f"includes {header} in {source.name}"
            for header in re.findall(r"^#include <ane/(\w+)", text, re.M):
                yield PUBLIC[header], f"includes ane/{header} in {source.name}"


def main() -> int:
    targets = read_targets(Path(sys.argv[1]))
    # Any library may hold a weak copy of an inline function, so those have no owner.
    owners = {symbol: target.layer for target in targets.values() for file in target.objects
              for symbol in symbols(file, "TDBR")}
    faults = []
    for target in targets.values():
        if target.layer not in MAY_USE:
            faults.append(f"{target.layer} has no row in {Path(__file__).name}")
            continue
        found = [(layer, how) for layer, how in uses(target, targets, owners)
                 if layer and layer != target.layer]
        faults += [f"{target.layer} may not use {layer}, but {target.name} {how}"
                   for layer, how in found if layer not in below(target.layer)]
        print(f"{target.name}: {', '.join(sorted({layer for layer, _ in found}))}", flush=True)
    subprocess.run(["c++filt"], input="".join(f"{fault}\n" for fault in faults), text=True)
    return 1 if faults or not owners else 0


if __name__ == "__main__":
    sys.exit(main())
