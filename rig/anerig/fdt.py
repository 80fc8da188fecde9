# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Flattened device trees, read into nodes and written back."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from .steps import RigError

MAGIC = 0xD00DFEED
BEGIN_NODE, END_NODE, PROPERTY, NOP, END = 1, 2, 3, 4, 9
HEADER = struct.Struct(">10I")


def cells(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def strings(*values: str) -> bytes:
    return b"".join(value.encode() + b"\0" for value in values)


@dataclass(eq=False)
class Node:
    name: str
    properties: dict[str, bytes] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)

    def cells(self, name: str) -> list[int]:
        value = self.properties.get(name, b"")
        return list(struct.unpack_from(f">{len(value) // 4}I", value))

    def strings(self, name: str) -> list[str]:
        return self.properties.get(name, b"").decode(errors="replace").split("\0")[:-1]

    def named(self, kind: str) -> list["Node"]:
        """The children of this name, at any address."""
        return [child for child in self.children if child.name.partition("@")[0] == kind]

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _parse(blob: bytes) -> Node:
    magic, _, at, names, *_ = HEADER.unpack_from(blob)
    if magic != MAGIC:
        raise ValueError

    def text(start: int) -> str:
        return blob[start:blob.index(0, start)].decode("ascii")

    stack = [Node("")]
    while (token := struct.unpack_from(">I", blob, at)[0]) != END:
        at += 4
        if token == BEGIN_NODE:
            node = Node(text(at))
            stack[-1].children.append(node)
            stack.append(node)
            at += len(node.name) + 1
        elif token == END_NODE:
            stack.pop()
        elif token == PROPERTY:
            size, name = struct.unpack_from(">II", blob, at)
            stack[-1].properties[text(names + name)] = blob[at + 8:at + 8 + size]
            at += 8 + size
        elif token != NOP:
            raise ValueError
        at += -at % 4
    return stack[0].children[0]


def parse(blob: bytes, origin: str) -> Node:
    try:
        return _parse(blob)
    except (struct.error, ValueError, IndexError):
        raise RigError(f"{origin} is not a flattened device tree") from None


def flatten(root: Node) -> bytes:
    names = bytearray()
    offsets: dict[str, int] = {}

    def emit(node: Node) -> Iterator[bytes]:
        yield cells(BEGIN_NODE) + _padded(strings(node.name))
        for name, value in node.properties.items():
            if name not in offsets:
                offsets[name] = len(names)
                names.extend(strings(name))
            yield cells(PROPERTY, len(value), offsets[name]) + _padded(value)
        for child in node.children:
            yield from emit(child)
        yield cells(END_NODE)

    body = b"".join(emit(root)) + cells(END)
    no_reservations = bytes(16)
    start = HEADER.size + len(no_reservations)
    header = HEADER.pack(MAGIC, start + len(body) + len(names), start, start + len(body),
                         HEADER.size, 17, 16, 0, len(names), len(body))
    return header + no_reservations + body + names
