# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Trees that have some of the engine's nodes already. ane_overlay.ko has the same code."""

import functools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest
import trees
from anerig import fdt
from anerig.fdt import Node, cells, strings


@functools.cache
def whole(chip: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return trees.merged(trees.stock(chip), Path(folder, "tree.dtb")).read_bytes()


class Tree:
    """A tree with all of our nodes. A node's name is "engine", "dartN", "bus" or a label."""

    def __init__(self, chip: str) -> None:
        self.root = fdt.parse(whole(chip), chip)
        (engine,) = trees.engines(self.root)
        self.nodes = {"engine": engine, "bus": trees.parent(self.root, engine),
                      **{f"dart{i}": dart for i, dart in enumerate(trees.darts(self.root))},
                      **{label: node for node in self.root.walk()
                         for label in node.strings("label")}}
        self.nodes["syscon"] = trees.parent(self.root, self.nodes["ane_set1"])
        self.nodes["aic"] = self.nodes["bus"].named("interrupt-controller")[0]

    def ref(self, *names: str) -> bytes:
        for name in names:
            self.nodes[name].properties.setdefault("phandle",
                                                   cells(0x9000 + list(self.nodes).index(name)))
        return b"".join(self.nodes[name].properties["phandle"] for name in names)

    def set(self, name: str, key: str, value: bytes | None) -> None:
        self.nodes[name].properties.pop(key, None)
        if value is not None:
            self.nodes[name].properties[key] = value

    def get(self, name: str, key: str) -> bytes:
        return self.nodes[name].properties[key]

    def drop(self, *names: str) -> None:
        for name in names:
            trees.parent(self.root, self.nodes[name]).children.remove(self.nodes[name])


Value = bytes | None | Callable[[Tree], bytes]
SETS = [f"ane_set{i}" for i in (1, 2, 3, 4)]
DARTS = ["dart0", "dart1", "dart2"]


def iommus(*names: str, stream: int = 0) -> Value:
    return lambda tree: b"".join(tree.ref(name) + cells(stream) for name in names)


def refs(*names: str) -> Value:
    return lambda tree: tree.ref(*names)


DIFFERENCES: list[tuple[str, str, str, Value]] = [
    ("t6022", "dart0", "power-domains", refs("pmp")),
    ("t6021", "dart2", "power-domains", refs("ane_cpu")),
    ("t6001", "dart1", "power-domains", refs("ane_sys")),
    ("t8103", "dart1", "power-domains", None),
    ("t8103", "dart1", "power-domains", refs("ane_sys", "ane_sys_cpu")),
    ("t6001", "dart0", "compatible", strings("apple,t8110-dart")),
    ("t6001", "dart0", "compatible", strings("apple,t8110-dart", "apple,t6000-dart")),
    ("t6020", "dart0", "compatible", strings("apple,t6020-dart")),
    ("t8103", "dart2", "reg", cells(2, 0x6b830000, 0, 0x4000)),
    ("t8103", "dart2", "reg", cells(2, 0x6b820000, 0, 0x1000)),
    ("t8103", "dart2", "interrupts", cells(0, 418, 4)),
    ("t8103", "dart2", "interrupts", cells(0, 417, 1)),
    ("t6002", "dart2", "interrupts", cells(0, 1, 771, 4)),
    ("t8112", "dart0", "interrupts", None),
    ("t8103", "dart0", "interrupts-extended", lambda tree: tree.ref("aic") + cells(0, 416, 4)),
    ("t8103", "dart0", "interrupt-parent", lambda tree: next(
        node.properties["phandle"] for node in tree.nodes["bus"].named("pinctrl")
        if node.cells("phandle"))),
    ("t8103", "dart0", "apple,dma-range", cells(0, 0, 0, 0x10000000)),
    ("t8103", "dart0", "apple,dma-range", cells(1, 0, 0, 0xe0000000)),
    ("t6021", "dart0", "apple,dma-range", cells(0, 0, 0, 0xe0000000)),
    ("t8103", "dart0", "dma-coherent", b""),
    ("t8103", "engine", "dma-coherent", b""),
    ("t8103", "bus", "dma-coherent", b""),
    ("t8103", "engine", "compatible", strings("apple,ane")),
    ("t8112", "engine", "compatible", strings("apple,t8103-ane")),
    ("t6002", "engine", "reg", cells(2, 0x84000000, 0, 0x2000000)),
    ("t8103", "engine", "reg", cells(2, 0x6bc04000, 0, 0x28000)),
    ("t8103", "engine", "reg", cells(3, 0x6bc04000, 0, 0x24000)),
    ("t8112", "engine", "reg", lambda tree: tree.get("engine", "reg")[:-12] + cells(0, 0, 8)),
    ("t8112", "engine", "reg-names", strings("engine", "pmgr", "set")),
    ("t8103", "engine", "interrupts", cells(0, 417, 4)),
    ("t8103", "engine", "iommus", iommus("dart0")),
    ("t8103", "engine", "iommus", iommus("dart0", "dart2", "dart1")),
    ("t8103", "engine", "iommus", iommus(*DARTS, "dart0")),
    ("t8103", "engine", "iommus", iommus(*DARTS, stream=1)),
    ("t8103", "engine", "power-domains", refs(*SETS)),
    ("t6001", "engine", "power-domains", refs(*SETS, "ane_sys_cpu")),
    ("t6001", "engine", "power-domains", refs("ane_sys_cpu", *SETS, "ane_sys")),
    ("t8103", "ane_set2", "reg", cells(0xc038, 4)),
    ("t8103", "ane_sys", "reg", cells(0x478, 4)),
    ("t6021", "ane_td", "reg", cells(0x4038, 4)),
    ("t8103", "ane_set2", "power-domains", refs("ane_set1")),
    ("t8112", "ane_td", "power-domains", None),
    ("t6001", "ane_set0", "power-domains", refs("ane_sys_cpu", "afr")),
    ("t6001", "ane_sys_cpu", "power-domains", refs("afr")),
    ("t6001", "ane_sys", "power-domains", None),
    ("t6021", "ane_set3", "power-domains", refs("ane_base")),
    ("t8103", "ane_set1", "apple,always-on", b""),
    ("t6021", "ane_cpu", "apple,always-on", b""),
    ("t8103", "ane_base", "apple,min-state", cells(4)),
    ("t8103", "ane_sys", "apple,force-reset", b""),
    ("t6021", "ane_sys_mpm", "apple,force-disable", b""),
    ("t8103", "ane_base", "compatible", strings("apple,other")),
    ("t8103", "ane_base", "label", None),
    ("t8103", "ane_set1", "label", strings("compute1")),
    ("t8112", "ane_sys_cpu", "label", strings("ane_cpu")),
    ("t6001", "syscon", "reg", cells(2, 0x8e08c000, 0, 0x20)),
    ("t6001", "syscon", "compatible", strings("syscon")),
]


def merge(tree: Tree, folder: Path) -> tuple[int, str]:
    result = trees.merge("--json", trees.save(tree.root, folder / "in.dtb"), folder / "out.dtb")
    assert (folder / "out.dtb").exists() == (result.returncode == 0)
    return result.returncode, result.stderr or result.stdout


def refused(tree: Tree, name: str, key: str, folder: Path) -> None:
    status, message = merge(tree, folder)
    assert status == 1 and f"in.dtb: {tree.nodes[name].name} " in message, message
    assert f"is wired unlike ours: its {key} " in message


@pytest.mark.parametrize("chip, name, key, value", DIFFERENCES,
                         ids=[f"{i}-{row[1]}-{row[2]}" for i, row in enumerate(DIFFERENCES)])
def test_a_difference_is_refused_by_name(chip: str, name: str, key: str, value: Value,
                                         tmp_path: Path) -> None:
    tree = Tree(chip)
    tree.set(name, key, value(tree) if callable(value) else value)
    refused(tree, name, key, tmp_path)

    for node in ("engine", *DARTS):
        tree.set(node, "status", strings("disabled"))
    refused(tree, name, key, tmp_path)

    if name != "engine":
        tree.drop("engine")
        refused(tree, name, key, tmp_path)


def test_a_dart_with_other_arguments_is_refused(tmp_path: Path) -> None:
    tree = Tree("t8103")
    tree.set("dart0", "#iommu-cells", cells(5))
    tree.drop("engine")
    refused(tree, "dart0", "#iommu-cells", tmp_path)


def test_a_syscon_too_small_for_the_states_that_we_add_is_refused(tmp_path: Path) -> None:
    tree = Tree("t8112")
    tree.drop("engine", "ane_sys_cpu", "ane_td", "ane_base", *SETS)
    tree.set("syscon", "reg", cells(2, 0x3b700000, 0, 0x4000))
    refused(tree, "syscon", "reg", tmp_path)


def test_an_m2s_states_must_count_from_the_window_that_the_driver_reads(tmp_path: Path) -> None:
    tree = Tree("t8112")
    second = Node("power-management@23b70c000", {
        **tree.nodes["syscon"].properties, "reg": cells(2, 0x3b70c000, 0, 0x4000)})
    second.properties.pop("phandle", None)
    tree.nodes["bus"].children.append(second)
    tree.drop("ane_td")
    second.children.append(tree.nodes["ane_td"])
    tree.set("ane_td", "reg", cells(0x10, 4))
    refused(tree, "ane_td", "reg", tmp_path)


def test_a_second_node_for_the_engine_is_refused(tmp_path: Path) -> None:
    tree = Tree("t8103")
    tree.nodes["copy"] = Node("ane@26a000000", dict(tree.nodes["engine"].properties))
    tree.nodes["bus"].children.append(tree.nodes["copy"])
    refused(tree, "copy", "reg", tmp_path)


def m1_max_of_a_fork() -> Tree:
    tree = Tree("t6001")
    tree.nodes["engine"].name, tree.nodes["dart1"].name = "ane@284000000", "dart@0"
    tree.set("engine", "compatible", strings("apple,t6001-ane", "apple,t6000-ane", "apple,ane"))
    tree.set("engine", "reg", tree.get("engine", "reg") + cells(2, 0x8e08c000, 0, 0x38))
    tree.set("engine", "reg-names", strings("engine", "set"))
    tree.set("engine", "interrupts", cells(0, 0, 771, 4, 0, 0, 770, 4))
    tree.set("engine", "interrupt-names", strings("dart", "ane"))
    tree.set("engine", "power-domains", tree.ref("ane_sys_cpu", *SETS, "pms_sram"))
    tree.set("engine", "apple,performance-controller", cells(1))
    tree.set("ane_base", "label", strings("ane0_base"))
    tree.set("ane_set4", "label", strings("ane_set4_die0"))
    return tree


def m1_of_a_fork() -> Tree:
    tree = Tree("t8103")
    tree.set("dart0", "apple,dma-range", cells(0, 0, 0, 0xe0000000))
    tree.set("dart1", "interrupt-parent", None)
    tree.root.properties["interrupt-parent"] = tree.ref("aic")
    tree.set("dart2", "interrupts-extended", tree.ref("aic") + tree.get("dart2", "interrupts"))
    tree.set("dart2", "interrupts", None)
    for name in DARTS:
        tree.set(name, "phandle", None)
    tree.set("engine", "iommus", b"".join(tree.ref(name) + cells(0) for name in DARTS))
    return tree


def m2_max_of_a_fork() -> Tree:
    tree = Tree("t6021")
    tree.set("ane_sys_mpm", "apple,always-on", b"")
    tree.set("ane_sys", "power-domains", tree.ref("afr", "afnc0_lw0"))
    tree.set("dart0", "compatible", strings("apple,t8110-dart"))
    tree.set("engine", "resets", tree.ref("ane_cpu"))
    tree.set("engine", "reg", cells(2, 0x8e080000, 0, 0x8000, 2, 0x84000000, 0, 0x2000000,
                                    2, 0x8e08c000, 0, 0x4000))
    tree.set("engine", "reg-names", strings("pmgr", "engine", "set"))
    return tree


@pytest.mark.parametrize("make", [m1_of_a_fork, m1_max_of_a_fork, m2_max_of_a_fork])
def test_other_names_and_harmless_extras_are_accepted(make: Callable[[], Tree],
                                                      tmp_path: Path) -> None:
    def changes() -> tuple[int, int]:
        status, report = merge(tree, tmp_path)
        assert status == 0, report
        return json.loads(report)["added"], json.loads(report)["enabled"]

    tree = make()
    assert changes() == (0, 0)
    for name in ("engine", *DARTS):
        tree.set(name, "status", strings("disabled"))
    assert changes() == (0, 4)
    tree.drop("engine")
    assert changes() == (1, 3)
