# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The command line of rig/run. Everything is checked before anything is built."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from . import flavours
from .socs import SOCS

# RAM starts at 1 GiB and must end below the power manager's registers.
MEMORY_MIB = (256, 7168)
DEFAULT_TIMEOUT = 1800

EPILOG = """The exit status is the command's, or 121 after a hazard, 122 after a kernel warning, 124
after a time-out, 125 if the rig itself failed, and 2 for wrong usage. Documentation/rig.rst says
more."""


class Options(argparse.Namespace):
    command: list[str]
    soc: str
    kernel: str
    append: list[str]
    dart: str
    share: Path | None
    memory: int
    cpus: int
    timeout: float | None
    icount: bool
    settings: list[str]
    stats: Path | None
    log: Path | None
    silent: bool
    allow: list[re.Pattern[str]]
    kmemleak: bool
    param: list[tuple[str, str]]
    no_load: bool
    no_overlay: bool
    no_dart: bool
    no_firmware: bool
    one_dart: bool
    dtb: Path | None
    modules: Path | None
    add: list[tuple[Path, PurePosixPath]]
    tools: str
    gcov: Path | None
    show: str | None


def _between(low: int, high: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
        return int(text)
    return convert


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds below a million")
    return float(text)


def _existing(test: Callable[[Path], bool], kind: str) -> Callable[[str], Path]:
    def convert(text: str) -> Path:
        if not text or not test(Path(text)):
            raise argparse.ArgumentTypeError(f"{text!r} is not a {kind}")
        return Path(text).resolve()
    return convert


_folder = _existing(Path.is_dir, "folder")


def _output(text: str) -> Path:
    path = Path(text).absolute()
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    return path


def _setting(text: str) -> str:
    if not re.fullmatch(r"\w+=[^;]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, with no ';' in the value")
    return text


def _parameter(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r'(?:([\w-]+)\.)?(\w+=[^\s"\\]+)', text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not [MODULE.]KEY=VALUE")
    return (match[1] or "ane").replace("-", "_"), match[2]


def _addition(text: str) -> tuple[Path, PurePosixPath]:
    source, _, target = text.rpartition("=")
    path = PurePosixPath(target)
    if not source or path.root != "/" or ".." in path.parts:
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST_PATH=/GUEST_PATH")
    if path.parts[1:2] in [("dev",), ("proc",), ("run",), ("share",), ("sys",), ("tmp",)]:
        raise argparse.ArgumentTypeError(f"a mount would hide {target}; try /opt")
    return _existing(Path.exists, "file or folder")(source), path


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rig/run", usage="%(prog)s [OPTION...] [-- COMMAND...]", allow_abbrev=False,
        description="Build what is stale, boot an arm64 guest on the chip model, load the driver, "
        "and run COMMAND as root. With no command, give a shell.", epilog=EPILOG)

    add = parser.add_argument_group("the machine").add_argument
    add("--soc", choices=SOCS, default="t8103", metavar="CHIP",
        help=f"{', '.join(SOCS)} (default: t8103)")
    add("--kernel", choices=flavours.NAMES, default="debug",
        help="debug (default) has KASAN, lockdep, kmemleak and fault injection; debian is "
        "Debian's own; oldest is the oldest that we accept, built with Clang")
    add("--append", action="append", default=[], metavar="ARGUMENT",
        help="add to the kernel's command line, such as iommu.passthrough=1")
    add("--dart", choices=("asahi", "mainline"), default="asahi",
        help="apple-dart and power domains as Asahi's behave (default), or mainline's")
    add("--memory", type=_between(*MEMORY_MIB), default=2048, metavar="MIB", help="default: 2048")
    add("--cpus", type=_between(1, 4), default=2, metavar="N", help="default: 2")
    add("--icount", action="store_true",
        help="one CPU at one instruction a nanosecond, for repeatable timings")
    add("--set", type=_setting, action="append", default=[], dest="settings", metavar="KEY=VALUE",
        help="a setting of the model, such as job_us=N or hazards=warn")
    add("--dtb", type=_existing(Path.is_file, "file"), metavar="FILE",
        help="a Mac's device tree, in place of the stock one")
    add("--one-dart", action="store_true", help="a tree whose engine lists only one DART")

    add = parser.add_argument_group("the guest").add_argument
    add("--share", type=_folder, metavar="DIR", help="read-write at /share")
    add("--add", type=_addition, action="append", default=[], metavar="HOST=GUEST",
        help="copy a file or folder into the guest's root")
    add("--tools", choices=("all", "anectl", "none"), default="all",
        help="how much of the project's user space to build and install")
    add("--modules", type=_folder, metavar="DIR", help="take ane.ko and ane_overlay.ko from here")
    add("--param", type=_parameter, action="append", default=[], metavar="KEY=VALUE",
        help="a parameter of ane.ko; MODULE.KEY=VALUE for another module")
    add("--no-load", action="store_true",
        help="device-tree nodes, but no ANE module; implies --set behaviour=observed")
    add("--no-overlay", action="store_true", help="do not add the engine's nodes")
    add("--no-dart", action="store_true", help="do not load apple-dart")
    add("--no-firmware", action="store_true", help="do not install the M2 test firmware")

    add = parser.add_argument_group("results").add_argument
    add("--timeout", type=_seconds, metavar="SECONDS",
        help=f"from boot to power-off; 0 for none (default: {DEFAULT_TIMEOUT}; none for a shell)")
    add("--stats", type=_output, metavar="FILE", help="the model's totals for the command, as JSON")
    add("--log", type=_output, metavar="FILE", help="the whole kernel log")
    add("--silent", action="store_true",
        help="fail on any kernel message of warning level or above")
    add("--allow", type=_pattern, action="append", default=[], metavar="REGEX",
        help="a message that --silent lets pass")
    add("--kmemleak", action="store_true", help="fail if the kernel has leaked memory")
    add("--gcov", type=_folder, metavar="DIR", help="profile ane.ko, and put its counts here")

    add = parser.add_argument_group("print a path and exit").add_mutually_exclusive_group(
        ).add_argument
    for name, what in (("kernel-dir", "the kernel's build folder"),
                       ("kernel-src", "the kernel's source"),
                       ("board-dtb", "the stock device tree of a Mac with this chip")):
        add(f"--print-{name}", action="store_const", const=name, dest="show", help=what)
    return parser


def parse(arguments: Sequence[str]) -> Options:
    parser = _parser()
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options, extra = parser.parse_known_args(arguments[:split], Options())
    assert isinstance(options, Options)
    if extra:
        parser.error(f"unknown option {extra[0]!r}" if extra[0].startswith("-") else
                     f"put -- before the command: rig/run -- {extra[0]} ...")
    if options.kernel != "debug" and (options.kmemleak or options.gcov):
        parser.error("--kmemleak and --gcov need the debug kernel")
    if options.one_dart and options.dtb:
        parser.error("--one-dart and --dtb each choose the device tree; give one of them")
    # The overlay module would refuse that tree.
    options.no_overlay |= options.one_dart
    if options.gcov and options.modules:
        parser.error("--gcov builds its own ane.ko, so it cannot go with --modules")
    if options.no_load:
        options.settings = ["behaviour=observed", *options.settings]
    options.command = list(arguments[split + 1:])
    if options.timeout is None and options.command:
        options.timeout = DEFAULT_TIMEOUT
    return options
