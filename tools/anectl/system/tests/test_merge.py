# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl dt merge, the overlays and the binding, on the kernel's own board trees."""

import json
import os
import random
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import trees
from anerig import fdt, kernel
from anerig.fdt import Node
from anerig.paths import TOP
from anerig.socs import SOCS
from trees import labelled, parent

BINDINGS = TOP / "dts/bindings"
KERNEL_BINDINGS = ("iommu/apple,dart.yaml", "power/apple,pmgr-pwrstate.yaml",
                   "arm/apple/apple,pmgr.yaml", "power/power-domain.yaml")
REFERENCES = {"power-domains": 1, "iommus": 2, "interrupt-parent": 1}


def meaning(root: Node, new: set[str]) -> dict[str, dict[str, object]]:
    """The properties of these nodes, with paths in place of phandles."""
    nodes = trees.paths(root)
    names = {node.cells("phandle")[0]: path for path, node in nodes.items()
             if node.cells("phandle")}
    result: dict[str, dict[str, object]] = {}
    for path in new:
        node = nodes[path]
        result[path] = {name: value for name, value in node.properties.items() if name != "phandle"}
        for name in REFERENCES.keys() & node.properties.keys():
            result[path][name] = [cell if index % REFERENCES[name] else names[cell]
                                  for index, cell in enumerate(node.cells(name))]
    return result


def report(source: Path, target: Path) -> tuple[int, int]:
    result = trees.merge("--json", source, target)
    assert result.returncode == 0, result.stderr
    answer = json.loads(result.stdout)
    return answer["added"], answer["enabled"]


@pytest.fixture(name="schema", scope="module")
def schema_fixture(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("schema")
    theirs = kernel.source().path / "Documentation/devicetree/bindings"
    shutil.copytree(BINDINGS, folder, dirs_exist_ok=True)
    for name in KERNEL_BINDINGS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(theirs / name, folder / name)
    subprocess.run(["dt-mk-schema", "-j", "-o", folder / "schema.json", folder], check=True)
    return folder / "schema.json"


def complaints(schema: Path, *files: Path) -> str:
    result = subprocess.run(["dt-validate", "-l", "apple,", "-s", schema, *files],
                            capture_output=True, text=True, check=True)
    return result.stdout + result.stderr


def test_the_binding_obeys_the_meta_schema() -> None:
    result = subprocess.run(["dt-doc-validate", "-u", BINDINGS, BINDINGS], capture_output=True,
                            text=True, check=True)
    assert result.stdout + result.stderr == ""


def test_every_board_passes_the_schemas(schema: Path, tmp_path: Path) -> None:
    files = [trees.merged(trees.stock(name), tmp_path / f"{name}.dtb") for name in trees.boards()]
    assert len(files) >= 23
    for file in files:
        root = trees.read(file)
        assert len(trees.engines(root)) == 1
        # Hundreds of power states that are not ours would take most of the time.
        for syscon in root.walk():
            syscon.children = [node for node in syscon.children if not re.match(
                r"power-controller@\w+ (?!ane)", " ".join([node.name, *node.strings("label")]))]
        trees.save(root, file)
    assert complaints(schema, *files) == ""


def test_the_schema_refuses_an_engine_with_one_dart(schema: Path, tmp_path: Path) -> None:
    root = trees.read(trees.merged(trees.stock("t8103"), tmp_path / "out.dtb"))
    (engine,) = trees.engines(root)
    engine.properties["iommus"] = engine.properties["iommus"][:8]
    assert "ane@26bc04000: iommus" in complaints(schema, trees.save(root, tmp_path / "out.dtb"))


@pytest.mark.parametrize("chip", SOCS)
def test_the_rest_of_the_tree_is_untouched(chip: str, tmp_path: Path) -> None:
    before = trees.paths(trees.read(trees.stock(chip)))
    after = trees.paths(trees.read(trees.merged(trees.stock(chip), tmp_path / "out.dtb")))
    assert "/__symbols__" not in before
    assert [path for path in after if path in before] == list(before)
    for path, node in before.items():
        assert node.properties.items() <= after[path].properties.items()
        assert after[path].properties.keys() - node.properties.keys() <= {"phandle"}
    phandles = [cell for node in after.values() for cell in node.cells("phandle")]
    assert len(phandles) == len(set(phandles))


@pytest.mark.parametrize("chip", SOCS)
def test_it_means_what_fdtoverlay_makes_of_a_tree_with_symbols(chip: str, tmp_path: Path) -> None:
    overlay, theirs = tmp_path / "overlay.dtbo", tmp_path / "theirs.dtb"
    subprocess.run(["dtc", "-q", "-o", overlay, "-O", "dtb", TOP / f"dts/{chip}-ane.dtso"],
                   check=True)
    subprocess.run(["fdtoverlay", "-i", trees.stock(chip, symbols=True), "-o", theirs, overlay],
                   check=True)
    ours = trees.read(trees.merged(trees.stock(chip), tmp_path / "ours.dtb"))
    old = trees.paths(trees.read(trees.stock(chip, symbols=True))).keys()
    assert (meaning(ours, trees.paths(ours).keys() - old)
            == meaning(trees.read(theirs), trees.paths(trees.read(theirs)).keys() - old))


@pytest.mark.parametrize("chip", SOCS)
def test_the_second_time_changes_no_byte(chip: str, tmp_path: Path) -> None:
    once = trees.merged(trees.stock(chip), tmp_path / "once.dtb")
    assert report(once, tmp_path / "twice.dtb") == (0, 0)
    assert (tmp_path / "twice.dtb").read_bytes() == once.read_bytes()
    # m1n1 steps from tree to tree by this field.
    assert int.from_bytes(once.read_bytes()[4:8], "big") == once.stat().st_size


@pytest.mark.parametrize("chip", SOCS)
def test_disabled_nodes_are_enabled_and_not_duplicated(chip: str, tmp_path: Path) -> None:
    added, _ = report(trees.stock(chip), tmp_path / "out.dtb")
    source = trees.disabled(chip, tmp_path / "in.dtb")
    assert report(source, tmp_path / "out.dtb") == (0, added)


def test_power_states_in_an_enlarged_syscon_are_used(tmp_path: Path) -> None:
    root = trees.read(trees.merged(trees.stock("t6001"), tmp_path / "in.dtb"))
    second = parent(root, labelled(root, "ane_set0"))
    first, bus = parent(root, labelled(root, "ane_sys")), parent(root, second)
    for state in second.children:
        offset = 0xc000 + state.cells("reg")[0]
        state.name, state.properties["reg"] = f"power-controller@{offset:x}", fdt.cells(offset, 4)
    first.properties["reg"] = fdt.cells(*first.cells("reg")[:3], 0x1c000)
    first.children += second.children
    bus.children = bus.children[:bus.children.index(second)]

    assert report(trees.save(root, tmp_path / "in.dtb"), tmp_path / "out.dtb") == (4, 0)
    (engine,) = trees.engines(trees.read(tmp_path / "out.dtb"))
    assert engine.cells("power-domains")[1] == labelled(root, "ane_set1").cells("phandle")[0]


def test_a_second_engine_is_not_taken_for_ours(tmp_path: Path) -> None:
    root = trees.read(trees.stock("t6001"))
    root.named("soc")[0].children.append(Node("ane@509c04000", {
        "compatible": fdt.strings("apple,t6000-ane"), "reg": fdt.cells(5, 0x9c04000, 0, 0x24000),
        "status": fdt.strings("disabled")}))
    result = trees.read(trees.merged(trees.save(root, tmp_path / "in.dtb"), tmp_path / "out.dtb"))
    assert {node.name: node.strings("status") for node in trees.engines(result)} == {
        "ane@509c04000": ["disabled"], "ane@285c04000": ["okay"]}


def test_memory_reservations_are_kept(tmp_path: Path) -> None:
    text = subprocess.check_output(["dtc", "-q", "-O", "dts", trees.stock("t8103")], text=True)
    text = text.replace("/dts-v1/;", "/dts-v1/; /memreserve/ 0x800000000 0x4000;")
    subprocess.run(["dtc", "-q", "-o", tmp_path / "in.dtb"], input=text, text=True, check=True)
    blob = trees.merged(tmp_path / "in.dtb", tmp_path / "out.dtb").read_bytes()
    assert blob[int.from_bytes(blob[16:20], "big"):].startswith(fdt.cells(8, 0, 0, 0x4000, 0, 0))


def set_property(label: str, name: str, value: bytes) -> Callable[[Node], None]:
    return lambda root: (labelled(root, label) if label else root).properties.update({name: value})


def make_loop(root: Node) -> None:
    state = labelled(root, "ane_sys")
    state.properties["power-domains"] = state.properties["phandle"]


def make_deep(root: Node) -> None:
    for _ in range(40):
        root.children.append(root := Node("deep"))


@pytest.mark.parametrize("damage, message", [
    (set_property("", "compatible", fdt.strings("apple,j504", "apple,t8122")), "M1 or M2 family"),
    (set_property("ane_sys_cpu", "label", fdt.strings("other")), "no node for &ps_ane_sys_cpu"),
    (set_property("ane_sys", "status", fdt.strings("reserved")), "marked as reserved"),
    (set_property("ane_sys_cpu", "phandle", fdt.cells(1)), "have the same phandle"),
    (set_property("ane_sys", "power-domains", fdt.cells(0x7777)), "refers to no provider"),
    (set_property("", "interrupt-parent", fdt.cells(0x7777)), "refers to no provider"),
    (set_property("", "phandle", fdt.cells(0xfffffffe)), "cannot give"),
    (make_loop, "form a loop"),
    (make_deep, "more than 32 levels"),
    (lambda root: setattr(root.named("soc")[0], "name", "bus"), "the tree has no /soc"),
    (lambda root: root.named("soc")[0].children.append(Node("x@26bc04000")), "engine's address"),
    (lambda root: root.named("chosen")[0].properties.update(
        {"asahi,m1n1-stage2-version": fdt.strings("v1")}), "m1n1 has filled this tree in"),
])
def test_a_bad_tree_is_refused_and_nothing_is_written(
        damage: Callable[[Node], None], message: str, tmp_path: Path) -> None:
    root = trees.read(trees.stock("t8103"))
    damage(root)
    (tmp_path / "out.dtb").write_text("precious")
    result = trees.merge(trees.save(root, tmp_path / "in.dtb"), tmp_path / "out.dtb")
    assert result.returncode == 1
    assert "in.dtb: " in result.stderr and message in result.stderr
    assert (tmp_path / "out.dtb").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["in.dtb", "out.dtb"]


@pytest.mark.parametrize("change, message", [
    (lambda blob: b"", "not a compiled device tree"),
    (lambda blob: b"/dts-v1/;" * 9, "not a compiled device tree"),
    (lambda blob: blob[:-1], "its header says"),
    (lambda blob: blob + blob, "its header says"),
    (lambda blob: blob + bytes(16 << 20), "limit of 16 MiB"),
    (lambda blob: blob[:64] + b"\xff" * 64 + blob[128:], "damaged"),
])
def test_a_bad_file_is_refused(change: Callable[[bytes], bytes], message: str,
                               tmp_path: Path) -> None:
    (tmp_path / "in.dtb").write_bytes(change(trees.stock("t8103").read_bytes()))
    result = trees.merge(tmp_path / "in.dtb", tmp_path / "out.dtb")
    assert result.returncode == 1 and message in result.stderr
    assert not (tmp_path / "out.dtb").exists()


def test_random_damage_never_crashes_it(tmp_path: Path) -> None:
    good, generator = trees.stock("t8103").read_bytes(), random.Random(1)
    statuses = set()
    for _ in range(200):
        blob = bytearray(good)
        for _ in range(generator.randint(1, 4)):
            blob[generator.randrange(generator.choice((128, len(blob))))] = generator.randrange(256)
        (tmp_path / "in.dtb").write_bytes(blob)
        statuses.add(trees.merge(tmp_path / "in.dtb", tmp_path / "out.dtb").returncode)
    assert statuses == {0, 1}
