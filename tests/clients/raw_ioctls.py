# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A script that makes the old ioctls itself: raw_ioctls.py MUL.anec.

Like those in use, it opens the node by name, binds by position, uses one buffer for the tasks
and the bootstrap, maps sizes that are no multiple of a page, unmaps its inputs before the job,
frees nothing, and reads the output after closing the node.
"""

import fcntl
import mmap
import os
import struct
import sys

BO_INIT = 0xC0186441
SUBMIT = 0xC0986443
CHANNELS = 64


def buffer(node: int, size: int) -> tuple[int, mmap.mmap]:
    request = bytearray(struct.pack("<IIQQ", 0, 0, size, 0))
    fcntl.ioctl(node, BO_INIT, request)
    handle, _, _, offset = struct.unpack("<IIQQ", request)
    return handle, mmap.mmap(node, size, offset=offset)


def main(path: str) -> None:
    with open(path, "rb") as file:
        anec = file.read()
    size, td_size, td_count, tsk_size = struct.unpack_from("<QIIQ", anec)
    node = os.open("/dev/accel/accel0", os.O_RDWR)
    handles = [0] * 32

    handles[0], tasks = buffer(node, size)
    tasks[:] = anec[0x1000:]
    tasks[2] = 0x40
    handles[4], output = buffer(node, 0x4000)
    for channel, value in (5, 3), (6, 2):
        handles[channel], tensor = buffer(node, 0x4000)
        for index in range(CHANNELS):
            struct.pack_into("<e", tensor, 64 * index, value)
        tensor.close()

    fcntl.ioctl(node, SUBMIT, struct.pack("<QII32III", tsk_size, td_count, td_size, *handles,
                                          handles[0], 0))
    os.close(node)
    print(*{struct.unpack_from("<e", output, 64 * index)[0] for index in range(CHANNELS)})


if __name__ == "__main__":
    main(sys.argv[1])
