# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Device trees for the tests, and `anectl dt merge` on them."""

import re
import subprocess
from pathlib import Path

from anerig import devicetree, fdt, kernel
from anerig.fdt import Node
from anerig.paths import ANECTL
from anerig.socs import SOCS, Soc


def boards() -> list[str]:
    """Every board of the kernel's with one of our chips, such as t8103-j274."""
    folder = kernel.source().path / "arch/arm64/boot/dts/apple"
    return sorted(file.stem for soc in SOCS for file in folder.glob(f"{soc}-*.dts"))


def stock(board: str, symbols: bool = False) -> Path:
    """The tree of a board, or of the rig's board for a chip."""
    chip, _, name = board.partition("-")
    soc = Soc(chip, name or SOCS[chip].board, SOCS[chip].engine_interrupt)
    return devicetree.board(kernel.source(), soc, symbols)


def read(file: Path) -> Node:
    return fdt.parse(file.read_bytes(), file.name)


def save(root: Node, file: Path) -> Path:
    file.write_bytes(fdt.flatten(root))
    return file


def merge(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([ANECTL, "dt", "merge", *arguments], capture_output=True, text=True,
                          check=False)


def merged(source: Path, target: Path) -> Path:
    result = merge(source, target)
    assert result.returncode == 0, result.stderr
    return target


def paths(node: Node, path: str = "") -> dict[str, Node]:
    result = {path or "/": node}
    for child in node.children:
        result |= paths(child, f"{path}/{child.name}")
    return result


def engines(root: Node) -> list[Node]:
    return [node for node in root.walk()
            if any(re.fullmatch(r"apple,\w+-ane", name) for name in node.strings("compatible"))]


def darts(root: Node) -> list[Node]:
    (engine,) = engines(root)
    return [node for phandle in engine.cells("iommus")[::2] for node in root.walk()
            if node.cells("phandle") == [phandle]]


def labelled(root: Node, label: str) -> Node:
    (node,) = (node for node in root.walk() if node.strings("label") == [label])
    return node


def parent(root: Node, child: Node) -> Node:
    return next(node for node in root.walk() if child in node.children)


def disabled(chip: str, file: Path) -> Path:
    """A tree that has every node of the overlay, but disabled, as some forks' trees do."""
    root, before = read(merged(stock(chip), file)), paths(read(stock(chip)))
    for path, node in paths(root).items():
        if path not in before:
            node.properties["status"] = fdt.strings("disabled")
    return save(root, file)
