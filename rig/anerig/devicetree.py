# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The guest's device tree: a Mac's root and power controllers, with QEMU's devices."""

import re
from pathlib import Path

from . import fdt
from .fdt import Node
from .kernel import Source
from .paths import TOP
from .socs import Soc
from .steps import RigError, Step, cached, capture

# The lines that the model raises: the engine's, and the next for the DARTs.
ENGINE_SPI = 200
LEVEL_HIGH = 4
QEMU_DEVICES = ("chosen", "cpus", "memory", "psci", "timer", "intc", "pl011", "pl031", "apb-pclk")
# Each reference from a node that is kept keeps its target: the property, and the target's
# property that counts the cells after the phandle.
REFERENCES = {"power-domains": "#power-domain-cells", "iommus": "#iommu-cells",
              "resets": "#reset-cells", "memory-region": ""}


def _compile(source: Source, file: Path, *options: str) -> bytes:
    text = capture("cpp", "-nostdinc", "-undef", "-D__DTS__", "-x", "assembler-with-cpp",
                   f"-I{source.path}/scripts/dtc/include-prefixes", file)
    return capture("dtc", "-q", *options, "-I", "dts", "-O", "dtb", f"-i{file.parent}", stdin=text)


def board(source: Source, soc: Soc, symbols: bool = False) -> Path:
    """The kernel's own tree for a Mac with this chip."""
    name = f"{soc.name}-{soc.board}"
    blob = source.home / f"dtbs/{name}{'-symbols' if symbols else ''}.dtb"

    def build(_: Step) -> None:
        file = source.path / f"arch/arm64/boot/dts/apple/{name}.dts"
        blob.write_bytes(_compile(source, file, *(["-@"] if symbols else [])))

    return cached(blob, source.key, f"compiling {name}.dts", build)


def _is_engine(node: Node) -> bool:
    return any(re.fullmatch(r"apple,(\w+-)?ane", name) for name in node.strings("compatible"))


def _give_darts(engine: Node, darts: list[Node]) -> None:
    for index, dart in enumerate(darts):
        engine.properties["reg"] += dart.properties["reg"]
        engine.properties["reg-names"] += fdt.strings(f"dart{index}")
    engine.properties["interrupts"] += darts[0].properties["interrupts"]
    engine.properties["interrupt-names"] += fdt.strings("dart")


def with_engine(source: Source, soc: Soc, scratch: Path) -> Node:
    """A board whose tree has the engine's nodes from the start."""
    overlay, merged = scratch / "overlay.dtbo", scratch / "merged.dtb"
    overlay.write_bytes(_compile(source, TOP / f"dts/{soc.name}-ane.dtso"))
    capture("fdtoverlay", "-i", board(source, soc, symbols=True), "-o", merged, overlay)
    return fdt.parse(merged.read_bytes(), merged.name)


def with_one_dart(source: Source, soc: Soc, scratch: Path) -> Node:
    """A board whose engine lists only its first DART, as the first published trees did. On an M1
    it has the windows of all three instead, and their interrupt, for the driver's own use."""
    root = with_engine(source, soc, scratch)
    for engine in filter(_is_engine, root.walk()):
        darts = [node for handle in engine.cells("iommus")[::2] for node in root.walk()
                 if node.cells("phandle") == [handle]]
        engine.properties["iommus"] = fdt.cells(*engine.cells("iommus")[:2])
        if engine.strings("reg-names") == ["engine"]:
            _give_darts(engine, darts)
    return root


def _needed(root: Node) -> set[Node]:
    """The engine's nodes and power states, and all that they depend on."""
    by_phandle = {node.cells("phandle")[0]: node for node in root.walk() if node.cells("phandle")}
    parents = {child: node for node in root.walk() for child in node.children}
    wanted = [node for node in root.walk()
              if _is_engine(node) or "".join(node.strings("label")).startswith("ane")]
    wanted += [node for bus in root.named("soc") for node in bus.named("interrupt-controller")]
    needed = {root}
    while wanted:
        if (node := wanted.pop()) in needed:
            continue
        needed.add(node)
        wanted.append(parents[node])
        for name, count in REFERENCES.items():
            words = node.cells(name)
            while words and (target := by_phandle.get(words[0])):
                wanted.append(target)
                del words[:1 + sum(target.cells(count))]
    return needed


def _route_interrupts(aic: Node, gic: Node, soc: Soc) -> None:
    """Turn the AIC into a map onto the GIC, so that a Mac's interrupt specifiers work unchanged."""
    die = [0] * (aic.cells("#interrupt-cells")[0] - 3)
    parent = gic.cells("phandle") + [0] * sum(gic.cells("#address-cells"))
    kept = ("phandle", "#interrupt-cells", "interrupt-controller")
    aic.properties = {name: value for name, value in aic.properties.items() if name in kept}
    aic.children = []
    aic.properties["#address-cells"] = fdt.cells(0)
    aic.properties["interrupt-map"] = b"".join(
        fdt.cells(0, *die, soc.engine_interrupt + line, LEVEL_HIGH,
                  *parent, 0, ENGINE_SPI + line, LEVEL_HIGH) for line in range(2))


def graft(mac: Node, qemu: Node, soc: Soc, virtio_devices: int) -> bytes:
    """The root's properties are the Mac's: QEMU's `dma-coherent` would hide mistakes."""
    controllers = [node for bus in mac.named("soc") for node in bus.named("interrupt-controller")]
    if not controllers or not controllers[0].cells("#interrupt-cells"):
        raise RigError("the device tree is not a Mac's: its soc node has no interrupt controller")

    (gic,) = qemu.named("intc")
    gic.children = []
    _route_interrupts(controllers[0], gic, soc)
    needed = _needed(mac)
    for node in needed:
        node.children = [child for child in node.children if child in needed]

    # QEMU fills its virtio slots from the highest address down.
    devices = [node for kind in QEMU_DEVICES for node in qemu.named(kind)]
    devices += sorted(qemu.named("virtio_mmio"), key=lambda node: node.name)[-virtio_devices:]
    for node in devices:
        if "interrupts" in node.properties:
            node.properties["interrupt-parent"] = gic.properties["phandle"]
    mac.children = devices + mac.children
    return fdt.flatten(mac)
