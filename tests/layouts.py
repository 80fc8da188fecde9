# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Rewrites the reference programs into layouts that other tools produce, from the formats alone."""

import struct
from collections.abc import Iterator

PAYLOAD = 0x1000
PAGE = 0x4000


def _commands(hwx: bytes) -> Iterator[tuple[int, int]]:
    offset = 32
    for _ in range(struct.unpack_from("<I", hwx, 16)[0]):
        kind, size = struct.unpack_from("<II", hwx, offset)
        yield kind, offset
        offset += size


def descriptors(hwx: bytes, *kinds: int) -> list[int]:
    return [at for kind, at in _commands(hwx)
            if kind == 4 and struct.unpack_from("<I", hwx, at + 8)[0] in kinds]


def _sections(hwx: bytes) -> list[slice]:
    """The tasks and the constants."""
    text = next(at for kind, at in _commands(hwx) if hwx[at + 8:at + 15] == b"__TEXT\0")
    found = [struct.unpack_from("<QI", hwx, text + 72 + 80 * index + 40) for index in range(2)]
    return [slice(offset, offset + size) for size, offset in found]


def with_weight_segments(original: bytes, cut: int = 0) -> bytes:
    """The weights move into the middle of __KERN_1, behind tile 9. Tile 8 has a segment too."""
    hwx = bytearray(original)
    m1 = hwx[8] == 4
    tasks, constants = _sections(original)
    table = descriptors(original, 1, 4)[0] + 16
    weights = original[constants][:-cut or None]
    hwx[constants] = bytes(constants.stop - constants.start)

    for number, (lead, body) in enumerate([(0, b"\x3c" * 0x140), (0x80, weights)]):
        address, contents = 0x38000000 + 0x4000000 * number, b"\x3c" * lead + body
        count, size = struct.unpack_from("<II", hwx, 16)
        struct.pack_into("<II16s4Q4I", hwx, 32 + size, 0x19, 72, b"__KERN_%d" % number, address,
                         len(contents), len(hwx), len(contents), 1, 1, 0, 0)
        struct.pack_into("<II", hwx, 16, count + 1, size + 72)
        struct.pack_into("<Q", hwx, table + (8 + number) * (8 if m1 else 16), address + lead)
        hwx += contents

    if m1:
        struct.pack_into("<I", hwx, tasks.start + 9 * 4, 0x20 | 9)
    else:
        record = 0x20008000 | 0x1908 // 4
        hwx[tasks] = original[tasks].replace(struct.pack("<I", record | 1 << 23),
                                             struct.pack("<I", record | 9 << 23))
    return bytes(hwx)


def describe(anec: bytearray, tile: int, shape: tuple[int, ...], plane: int, row: int) -> None:
    struct.pack_into("<I", anec, 0x28 + 4 * tile, -(-shape[1] * plane // PAGE))
    struct.pack_into("<6Q", anec, 0xa8 + 48 * tile, *shape, plane, row)


def m2_anec(hwx: bytes, tiles: list[int], task_count: int = 1) -> bytes:
    """For a program of two inputs, whose tensors are all 1x512x1x1."""
    tasks, constants = (hwx[section] for section in _sections(hwx))
    image = tasks + bytes(-len(tasks) % 64) + constants
    anec = bytearray(PAYLOAD)
    struct.pack_into("<QIIQQIII", anec, 0, len(image), tasks[18] * 4,
                     task_count, len(tasks), len(constants), 2, 1, -(-len(image) // PAGE))
    for tile in tiles:
        describe(anec, tile, (1, 512, 1, 1), 64, 64)
    return bytes(anec + image)


def with_registers(original: bytes, values: dict[int, int]) -> bytearray:
    """Changes registers of the first task of an M1 .anec file."""
    anec = bytearray(original)
    at, end = PAYLOAD + 40, PAYLOAD + struct.unpack_from("<I", anec, 8)[0]
    while at < end:
        head, = struct.unpack_from("<I", anec, at)
        for index in range((head >> 26) + 1):
            at += 4
            if (address := (head & 0x3ffffff) + 4 * index) in values:
                struct.pack_into("<I", anec, at, values[address])
        at += 4
    return anec


def with_byte_input(original: bytes) -> bytes:
    """A third input of 1x2x3x100, in rows of 128 bytes."""
    anec = bytearray(original)
    struct.pack_into("<I", anec, 0x20, 3)
    describe(anec, 7, (1, 2, 3, 100), 3 * 128, 128)
    return bytes(anec)
