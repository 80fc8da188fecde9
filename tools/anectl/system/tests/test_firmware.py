# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""anectl firmware, on a synthetic restore archive and a server on the loopback address.

Only --download reaches Apple. firmware() refuses that option, and any other host.
"""

import hashlib
import json
import os
import random
import re
import subprocess
import threading
import zipfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from anerig.paths import ANECTL

STEMS = {"t6021": "t602x_ane0_fw_selene_rc4x", "t8112": "h14_ane_fw_bia_j4xx"}
IMAGES = {chip: b"\xcf\xfa\xed\xfe" + random.Random(chip).randbytes(1_500_000) for chip in STEMS}
MEMBER = f"Firmware/ane/{STEMS['t6021']}.im4p"
OLD = b"the image that was there before"


def der(tag: int, content: bytes) -> bytes:
    size = len(content)
    return bytes([tag, size] if size < 0x80 else [tag, 0x83, *size.to_bytes(3, "big")]) + content


def im4p(image: bytes) -> bytes:
    return der(0x30, der(0x16, b"IM4P") + der(0x16, b"anef") + der(0x16, b"1") + der(4, image))


def firmware(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    for word in map(str, arguments):
        assert not word.startswith("--do")
        assert "://" not in word or word.startswith("http://127.0.0.1:")
    # An empty environment names no proxy.
    return subprocess.run([ANECTL, "firmware", *arguments], env={"PATH": os.defpath},
                          capture_output=True, text=True, check=False)


class Target:
    """A firmware folder that holds an older file."""

    def __init__(self, folder: Path, chip: str = "t6021") -> None:
        self.folder, self.chip = folder, chip
        self.file = folder / f"apple/ane/{STEMS[chip]}.macho"
        self.file.parent.mkdir(parents=True)
        self.file.write_bytes(OLD)

    def install(self, source: str | Path, *options: str) -> subprocess.CompletedProcess[str]:
        return firmware(source, "--chip", self.chip, "--dir", self.folder, *options,
                        "--sha256", hashlib.sha256(IMAGES[self.chip]).hexdigest().upper())

    def assert_installed(self, result: subprocess.CompletedProcess[str]) -> None:
        assert result.returncode == 0, result.stderr
        assert list(self.file.parent.iterdir()) == [self.file]
        assert self.file.read_bytes() == IMAGES[self.chip]

    def assert_refused(self, result: subprocess.CompletedProcess[str], message: str) -> None:
        assert result.returncode == 1 and message in result.stderr
        assert list(self.file.parent.iterdir()) == [self.file]
        assert self.file.read_bytes() == OLD


class Handler(BaseHTTPRequestHandler):
    """The path chooses how the server behaves."""

    protocol_version = "HTTP/1.1"
    server: "Server"

    def do_GET(self) -> None:
        manner, size = self.path[1:], self.server.archive.stat().st_size
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self.server.requests += 1
        if manner == "missing":
            self.send_error(404)
        elif manner == "moved":
            self.answer(302, {"Location": "/good"}, 0, 0)
        elif manner == "ignores-ranges":
            self.answer(200, {}, 0, size)
        else:
            first += manner == "shifts" and first > 0
            size += manner == "grows" and self.server.requests > 1
            length = last + 1 - first + 100 * (manner == "overruns")
            cut = length > 1 << 18 and (
                manner == "dies" or manner == "cuts" and self.server.requests % 2 == 0)
            self.answer(206, {"Content-Range": f"bytes {first}-{last}/{size}"}, first, length,
                        1000 if cut else length)

    def answer(self, status: int, headers: dict[str, str], first: int, length: int,
               stop: int = 1 << 40) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = stop < length
        with open(self.server.archive, "rb") as archive:
            archive.seek(first)
            left = min(length, stop)
            while block := archive.read(min(left, 1 << 16)):
                self.wfile.write(block)
                self.server.sent += len(block)
                left -= len(block)

    def log_message(self, *_: object, **__: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, archive: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.archive, self.requests, self.sent = archive, 0, 0

    def url(self, manner: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{manner}"

    def handle_error(self, request: object, client_address: object) -> None:
        """The client hangs up on a bad answer, as it should."""


@pytest.fixture(name="archive", scope="module")
def archive_fixture(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Like Apple's, it is beyond 4 GiB and so in the ZIP64 format. Most of it is a hole."""
    path = tmp_path_factory.mktemp("archive") / "Restore.ipsw"
    with open(path, "wb") as file:
        file.write(b"PK\3\4")
        file.seek(5 << 30)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for chip, stem in STEMS.items():
                archive.writestr(f"Firmware/ane/{stem}.im4p", im4p(IMAGES[chip]))
            archive.writestr("kernelcache", bytes(20 << 20), zipfile.ZIP_STORED)
    return path


@pytest.fixture(name="server")
def server_fixture(archive: Path) -> Iterator[Server]:
    with Server(archive) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(name="target")
def target_fixture(tmp_path: Path) -> Target:
    return Target(tmp_path / "firmware")


@pytest.mark.parametrize("chip", STEMS)
def test_from_a_local_archive(chip: str, archive: Path, tmp_path: Path) -> None:
    target = Target(tmp_path, chip)
    target.assert_installed(result := target.install(archive, "--json"))
    assert json.loads(result.stdout) == {
        "chip": chip, "needed": True, "ok": True, "path": str(target.file),
        "sha256": hashlib.sha256(IMAGES[chip]).hexdigest()}


@pytest.mark.parametrize("wrapped", [True, False])
def test_from_an_im4p_or_the_bare_image(wrapped: bool, target: Target, tmp_path: Path) -> None:
    (tmp_path / "a file").write_bytes(im4p(IMAGES["t6021"]) if wrapped else IMAGES["t6021"])
    target.assert_installed(target.install(tmp_path / "a file"))


@pytest.mark.parametrize("manner", ["good", "moved", "cuts"])
def test_only_the_member_is_fetched(manner: str, server: Server, target: Target) -> None:
    target.assert_installed(result := target.install(server.url(manner)))
    assert server.sent < 2 * len(IMAGES["t6021"])
    assert re.search(r" 5\d% of", result.stderr)
    assert "100% of" in result.stderr


@pytest.mark.parametrize("manner, message", [
    ("ignores-ranges", "ignores range requests"),
    ("dies", "the connection failed 4 times"),
    ("missing", "HTTP status 404"),
    ("shifts", "another range"),
    ("overruns", "another range"),
    ("grows", "changed on the server"),
])
def test_a_bad_server(manner: str, message: str, server: Server, target: Target) -> None:
    target.assert_refused(target.install(server.url(manner)), message)
    assert server.sent < 64 << 20


def test_only_apples_image_passes_by_default(archive: Path, target: Target) -> None:
    target.assert_refused(firmware(archive, "--chip", "t6021", "--dir", target.folder),
                          "not a9c4b771294a6b115624d9480a6248d0899a1681a575e865070b87a3248427bc")


@pytest.mark.parametrize("content, message", [
    (im4p(IMAGES["t8112"]), "the image's SHA-256 is"),
    (im4p(IMAGES["t6021"])[:-1], "cut short"),
    (b"\x30\x89" + b"\xff" * 99, "cut short"),
    (b"", "cut short"),
    (b"<html>", "not a restore archive"),
    (der(0x30, der(0x16, b"IMG4")), "not a restore archive"),
    (b"PK\3\4 and no more", "can't be read as a restore archive"),
], ids=range(7))
def test_a_bad_file(content: bytes, message: str, target: Target, tmp_path: Path) -> None:
    (tmp_path / "file").write_bytes(content)
    target.assert_refused(target.install(tmp_path / "file"), message)


@pytest.mark.parametrize("name, size, message", [
    ("Firmware/other.im4p", 1, f"has no {MEMBER}"),
    (MEMBER, 33 << 20, "limit of 32 MiB"),
])
def test_a_bad_archive(name: str, size: int, message: str, target: Target, tmp_path: Path) -> None:
    with zipfile.ZipFile(tmp_path / "file", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(size))
    target.assert_refused(target.install(tmp_path / "file"), message)


def test_the_m1_needs_none(archive: Path, tmp_path: Path) -> None:
    result = firmware(archive, "--chip", "t8103", "--dir", tmp_path)
    assert result.returncode == 0 and "needs no firmware" in result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [
    ["--chip", "m2"], ["--chip", "t6021", "--dir", "x"],
    ["x", "--chip", "t6021", "--sha256", "12"],
])
def test_wrong_usage(options: list[str]) -> None:
    assert firmware(*options).returncode == 2


def test_anectl_itself_does_not_load_libcurl() -> None:
    libraries = subprocess.check_output(["ldd", ANECTL], text=True)
    assert "libc.so" in libraries and "curl" not in libraries
