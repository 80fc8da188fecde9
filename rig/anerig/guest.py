# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The root file system of one boot, with the orders for rig/guest/init.cpp."""

import compileall
import hashlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import checkout, debian
from .kernel import Kernel
from .options import Options
from .paths import WORKLOADS
from .socs import SOCS
from .steps import RigError, capture, update

NINE_P = "trans=virtio,version=9p2000.L,msize=512000"
ROOT_OPTIONS = f"{NINE_P},cache=loose"
PASSWD = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"
GROUP = "root:x:0:\nvideo:x:44:\nrender:x:105:\nnogroup:x:65534:\n"
CORPUS = "/run/corpus"
SELFTESTS = "/usr/libexec/kselftests/drivers/accel/ane"


@dataclass(frozen=True)
class Share:
    tag: str
    host: Path
    guest: str
    writable: bool


def shares(options: Options) -> list[Share]:
    result = [Share("share", options.share, "/share", True)] if options.share else []
    if os.path.isdir(corpus := os.environ.get("ANE_CORPUS", "")):
        result.append(Share("corpus", Path(corpus).resolve(), CORPUS, False))
    return result


def has_terminal(options: Options) -> bool:
    return not options.command and os.isatty(0) and os.isatty(1)


def _order(root: Path, name: str, words: Iterable[str]) -> None:
    update(root / ".rig" / name, b"".join(os.fsencode(word) + b"\0" for word in words))


def _install_tools(root: Path, options: Options) -> None:
    if options.tools == "none":
        return
    checkout.host("ane_workloads", ANE_MODEL="ON")
    with checkout.cross(options.tools) as step:
        if options.tools == "anectl":
            shutil.copy(checkout.CROSS / "bin/anectl", root / "usr/bin")
        else:
            for component in ((), ("--component", "selftests")):
                step.run("cmake", "--install", checkout.CROSS, *component,
                         env={"DESTDIR": str(root)})
    shutil.copytree(WORKLOADS, root / "usr/share/ane/workloads", dirs_exist_ok=True)

    sites = [f"/{site.relative_to(root)}\n" for site in root.glob("usr/lib/python3*/site-packages")]
    update(root / "usr/lib/python3/dist-packages/rig.pth", "".join(sites).encode())
    for package in root.glob("usr/lib/python3*/*-packages/ane"):
        compileall.compile_dir(package, ddir=f"/{package.relative_to(root)}", quiet=2)


def _install_firmware(root: Path, options: Options) -> list[tuple[str, str]]:
    """Returns the module parameter without which the driver refuses the image."""
    name = SOCS[options.soc].firmware
    if not name or options.no_firmware:
        return []
    checkout.host("ane_test_firmware", ANE_MODEL="ON")
    image = (checkout.FIRMWARE / name).read_bytes()
    update(root / "usr/lib/firmware" / name, image)
    return [("ane", f"firmware_sha256={hashlib.sha256(image).hexdigest()}")]


def _install_modules(root: Path, options: Options, kernel: Kernel) -> None:
    support = checkout.rig_modules(kernel)
    ours = options.modules or checkout.driver(kernel, gcov=bool(options.gcov))
    dart = support / "apple-dart.ko" if options.dart == "asahi" else kernel.dart
    base = {file.stem: file for file in kernel.base_modules}
    files = {**base, "rig_support": support / "rig_support.ko", "apple_dart": dart,
             **{file.stem: file for file in sorted(ours.rglob("ane*.ko"))}}

    folder = root / "usr/lib/modules" / kernel.release
    (folder / "extra").mkdir(parents=True)
    for file in files.values():
        shutil.copy(file, folder / "extra")
    for name in ("modules.builtin", "modules.builtin.modinfo", "modules.order"):
        shutil.copy(kernel.build / name, folder)
    capture("depmod", "-b", root, kernel.release)

    # The last value wins, so the user's come last. modprobe.d makes them outlast a reload.
    parameters = _install_firmware(root, options) + options.param
    update(root / "etc/modprobe.d/rig.conf",
           "".join(f"options {module} {value}\n" for module, value in parameters).encode())

    def loads(names: Iterable[str]) -> Iterator[str]:
        for name in names:
            if name not in files:
                raise RigError(f"there is no {name}.ko under {ours}")
            yield f"/lib/modules/{kernel.release}/extra/{files[name].name}"
            yield " ".join(value for module, value in parameters if module == name)

    wanted = {"apple_dart": not options.no_dart, "ane_overlay": not options.no_overlay,
              "ane": not options.no_load}
    _order(root, "support", loads([*base, "rig_support"]))
    _order(root, "defer_off", ["yes"] if options.dart == "asahi" else [])
    _order(root, "modules", loads(filter(wanted.get, wanted)))
    _order(root, "unload", ["ane_overlay"] if options.no_load and not options.no_overlay else [])


def _add(root: Path, options: Options) -> None:
    for source, name in options.add:
        target = root / name.relative_to("/")
        # Do not write through a BusyBox applet's link.
        if target.is_symlink() and not target.is_dir():
            target.unlink()
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)


def _environment(options: Options) -> dict[str, str]:
    environment = {
        "PATH": f"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:{SELFTESTS}", "HOME": "/root",
        "LANG": "C.UTF-8", "ANE_RIG": "1", "ANE_RIG_SOC": options.soc,
        "ANE_RIG_KERNEL": options.kernel, "ANE_RIG_DART": options.dart,
    }
    if any(share.guest == CORPUS for share in shares(options)):
        environment["ANE_CORPUS"] = CORPUS
    if has_terminal(options):
        environment |= {"TERM": os.environ.get("TERM", "vt100"), "PS1": f"{options.soc}:\\w# "}
    return environment


def initramfs(folder: Path, kernel: Kernel) -> Path:
    """What a kernel needs to reach the root, if its 9p is in modules."""
    _order(folder, "root", [ROOT_OPTIONS])
    _order(folder, "boot", (word for file in kernel.boot_modules for word in (file.name, "")))
    for file in (checkout.guest_init(), *kernel.boot_modules):
        shutil.copy(file, folder)
    names = "".join(f"{file.relative_to(folder)}\n" for file in sorted(folder.rglob("*")))
    archive = folder.with_suffix(".cpio")
    archive.write_bytes(capture("cpio", "--create", "--format=newc", "--directory", folder,
                                stdin=names.encode()))
    return archive


def populate(root: Path, options: Options, kernel: Kernel) -> None:
    """Each boot has a copy of its own, so it may write anywhere and no file is ever stale."""
    capture("cp", "-a", "--reflink=auto", debian.root(), root)
    root.chmod(0o755)
    shutil.copy(checkout.guest_init(), root / "init")
    update(root / "etc/passwd", PASSWD.encode())
    update(root / "etc/group", GROUP.encode())
    _install_modules(root, options, kernel)
    _install_tools(root, options)
    _add(root, options)

    _order(root, "command", options.command or ["sh"])
    _order(root, "environment", map("=".join, _environment(options).items()))
    _order(root, "shares", (word for share in shares(options)
                            for word in (share.tag, share.guest, f"{NINE_P},cache=mmap")))
    if has_terminal(options):
        _order(root, "terminal", map(str, os.get_terminal_size(sys.stdout.fileno())))
    for flag in ("kmemleak", "gcov"):
        _order(root, flag, ["yes"] if getattr(options, flag) else [])
