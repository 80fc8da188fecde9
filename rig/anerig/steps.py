# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Set-up steps: logged, locked against other runs, and skipped when their inputs are unchanged."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from .paths import shown

JOBS = os.environ.get("ANE_JOBS") or str(len(os.sched_getaffinity(0)))

QUIET_SECONDS = 1.5
PROGRESS_SECONDS = 30
ERROR_LINES = 30

Argument = str | Path


class RigError(Exception):
    """A failure whose message is all that the user needs."""


def say(message: str) -> None:
    print(f"rig: {message}", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Escape what a terminal would act on."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: f"\\x{ord(m[0]):02x}", text)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.1f} min"


def digest(*inputs: str | bytes | Path) -> str:
    """A key for these inputs. A file counts by its name and content, not by where it is."""
    total = hashlib.sha256()
    for item in inputs:
        if isinstance(item, Path):
            item = os.fsencode(item.name) + b"\0" + item.read_bytes()
        total.update(hashlib.sha256(os.fsencode(item)).digest())
    return total.hexdigest()[:16]


def listed(path: Path) -> list[str]:
    """The lines of a file, less comments and blanks."""
    return [line for line in map(str.strip, path.read_text().splitlines())
            if line and not line.startswith("#")]


def fresh(folder: Path) -> Path:
    """Make a folder exist and be empty."""
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def update(path: Path, content: bytes) -> None:
    """Write a file only if that changes it, so that make has nothing to redo."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def capture(*command: Argument, stdin: bytes = b"") -> bytes:
    """The output of a quick command."""
    result = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if result.returncode:
        raise RigError(f"{command[0]} failed:\n{result.stderr.decode(errors='replace').strip()}")
    return result.stdout


@contextmanager
def locked(path: Path, title: str) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as lock:
        notice = threading.Timer(QUIET_SECONDS, say, [f"waiting for another run that is {title}"])
        notice.start()
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        finally:
            notice.cancel()
        yield


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A folder for this run. Those that killed runs have left are removed first."""
    with ExitStack() as stack:
        with locked(parent / "scratch.lock", "clearing up"):
            for old in parent.glob("scratch-*"):
                with suppress(OSError), open(old / "in-use", "a") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(old)
            folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=parent))
            stack.enter_context(locked(folder / "in-use", "using it"))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


class Step:
    """Commands that share a log. A step that ends at once says nothing."""

    def __init__(self, title: str, log: Path) -> None:
        self.title = title
        self.log = log
        self._start = time.monotonic()
        self._done = threading.Event()
        self._reporter = threading.Thread(target=self._report, daemon=True)

    def __enter__(self) -> "Step":
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.log.write_bytes(b"")
        self._reporter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._reporter.join()

    def run(self, *command: Argument, cwd: Path | None = None,
            env: Mapping[str, str] | None = None) -> None:
        with open(self.log, "a") as log:
            print("$", shlex.join(map(str, command)), file=log, flush=True)
            with subprocess.Popen(command, cwd=cwd, env={**os.environ, **(env or {})},
                                  stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
                try:
                    process.wait()
                finally:
                    process.terminate()
        if process.returncode:
            raise RigError(f"{self.title} failed:\n{self._excerpt()}\n"
                           f"The whole log is {shown(self.log)}. The step runs again next time.")

    def _lines(self) -> list[str]:
        return self.log.read_text(errors="replace").splitlines()

    def _excerpt(self) -> str:
        """From the first error, since a parallel build goes on after it; else the end."""
        lines = self._lines()
        last = max(i for i, line in enumerate(lines) if line.startswith("$ "))
        first = next((i for i in range(last + 1, len(lines))
                      if re.search(r"\berror:|CMake Error|^E: ", lines[i], re.I)), len(lines))
        start = max(last, min(first - 3, len(lines) - ERROR_LINES))
        return "\n".join("  " + printable(line[:300]) for line in lines[start:][:ERROR_LINES])

    def _report(self) -> None:
        if self._done.wait(QUIET_SECONDS):
            return
        say(f"{self.title} (log: {shown(self.log)})")
        while not self._done.wait(PROGRESS_SECONDS):
            latest = " ".join("".join(self._lines()[-1:]).split())
            say(f"  {duration(time.monotonic() - self._start)}: {printable(latest[:80])}")


def cached(target: Path, key: str, title: str, action: Callable[[Step], None]) -> Path:
    """Make `target` by `action`, unless its stamp shows that it was made from the same inputs.

    The stamp is absent while the action runs, so a step that failed or was interrupted runs again.
    """
    stamp, lock, log = (target.with_name(target.name + s) for s in (".stamp", ".lock", ".log"))

    def current() -> bool:
        try:
            return stamp.read_text().strip() == key and target.exists()
        except FileNotFoundError:
            return False

    if not current():
        with locked(lock, title):
            if not current():
                stamp.unlink(missing_ok=True)
                with Step(title, log) as step:
                    action(step)
                stamp.write_text(key + "\n")
    return target


def main(body: Callable[[], int], failure: int = 1) -> NoReturn:
    """Run a program's body, turning failures and signals into a message and an exit status."""
    def stop(number: int, _: object) -> None:
        raise KeyboardInterrupt(number)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    # What was given to the outer make must not reach the kernel's or QEMU's.
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "KERNELRELEASE", "KBUILD_OUTPUT"):
        os.environ.pop(name, None)
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    try:
        sys.exit(body())
    except (RigError, OSError) as error:
        say(str(error))
        sys.exit(failure)
    except KeyboardInterrupt as interrupt:
        say("interrupted; the same command goes on from the last finished step")
        sys.exit(128 + (interrupt.args[0] if interrupt.args else signal.SIGINT))
