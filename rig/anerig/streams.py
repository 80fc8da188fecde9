# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The host's end of the port that carries the command's streams; see rig/guest/init.cpp."""

import os
import select
import socket
import struct
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

HEADER = struct.Struct("<cI")
CHUNK = 16384


@contextmanager
def raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _read_input() -> bytes:
    try:
        # Reading the terminal from the background would stop the whole rig.
        if os.isatty(0) and os.tcgetpgrp(0) != os.getpgrp():
            return b""
        select.select([0], [], [])
        return os.read(0, CHUNK)
    except OSError:
        return b""


def _write(fd: int, data: bytes) -> None:
    while data:
        select.select([], [fd], [])
        with suppress(BlockingIOError):
            data = data[os.write(fd, data):]


class Port:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.status: int | None = None
        self.failure: str | None = None
        self.done = False

    def _send_input(self) -> None:
        with suppress(OSError):
            while True:
                data = _read_input()
                self._connection.sendall(HEADER.pack(b"I", len(data)) + data)
                if not data:
                    return

    def serve(self) -> None:
        """Carry the streams until QEMU ends."""
        with self._connection.makefile("rb") as frames, suppress(ConnectionResetError):
            while len(header := frames.read(HEADER.size)) == HEADER.size:
                kind, size = HEADER.unpack(header)
                data = frames.read(size)
                if kind == b"S":
                    threading.Thread(target=self._send_input, daemon=True).start()
                elif kind in b"OE":
                    _write(1 if kind == b"O" else 2, data)
                elif kind == b"X" and data:
                    self.status = int(data)
                elif kind == b"F":
                    self.failure = data.decode(errors="replace")
                elif kind == b"D":
                    self.done = True
