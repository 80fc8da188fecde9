# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the Makefile's targets do."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import (apt, check, checkout, coverage, kernel, lint, packaging, plan, results, steps,
               traces, venvs, whisper)
from .install import install, uninstall
from .paths import ANECTL, BUILD, LOGS, RIG, TOP, shown
from .steps import JOBS, RigError, Step

# The Makefile exports these. They are taken out again, or they would reach each make that a test
# starts.
VARIABLES = ("AUDIO", "CORPUS", "DESTDIR", "FILES", "INSTALL_PATH", "KDIR", "MODEL", "ONLY",
             "PREFIX")
given = {name: os.environ.pop(name, "") for name in VARIABLES}


def _suites(target: str) -> list[plan.Suite]:
    if corpus := given["CORPUS"]:
        if not os.path.isdir(corpus):
            raise RigError(f"CORPUS={corpus} is not a folder")
        os.environ["ANE_CORPUS"] = os.path.abspath(corpus)
    else:
        os.environ.pop("ANE_CORPUS", None)
    return plan.load(RIG / "plan", target, given["ONLY"])


def _test(target: str) -> int:
    suites = _suites(target)
    try:
        check.prepare(suites)
    except RigError as error:
        steps.say(str(error))
        return check.conclude([results.failure("the build", "no test was run")])
    return check.conclude(check.Runner(LOGS / target).run(suites))


def _demo() -> int:
    # NumPy may have been installed only a moment ago.
    from . import demo
    return demo.show()


def _tools() -> int:
    checkout.host("anectl", "ane_workloads")
    print(f"Built {shown(ANECTL)}")
    return 0


def _prefix() -> Path:
    return Path(given["PREFIX"] or "/usr/local").expanduser().absolute()


def _bench() -> int:
    return subprocess.call([RIG / "python", TOP / "bench/run.py", *given["ONLY"].split()])


def _models() -> int:
    return subprocess.call([venvs.python("onnx"), TOP / "tests/networks/report.py",
                            *given["ONLY"].replace(",", " ").split()])


def _fuzz() -> int:
    folder = BUILD / "fuzz"
    with Step("building the fuzzers", LOGS / "fuzz-build.log") as step:
        step.run("cmake", f"-DFOLDER={folder}", "-P", TOP / "cmake/BuildFuzzers.cmake")
    # The caller's own ANE_FUZZ_SECONDS wins.
    return subprocess.call(["ctest", "--test-dir", str(folder), "--output-on-failure",
                            "--no-tests=error", "-j", JOBS,
                            "-R", given["ONLY"] or "."],
                           env={"ANE_FUZZ_SECONDS": "600", **os.environ})


def _docs() -> int:
    source = kernel.source().path
    with Step("building the manual", LOGS / "docs.log") as step:
        # Without -E, a page that has not changed would not repeat its warnings.
        step.run(sys.executable, "-m", "sphinx", "-q", "-E", "-W", "--keep-going", "-d",
                 BUILD / "doctrees", TOP / "Documentation", BUILD / "html",
                 env={"srctree": str(source), "PYTHONDONTWRITEBYTECODE": "1"})
    print(f"The manual is at {shown(BUILD / 'html/index.html')}")
    return 0


def _made(*products: Path) -> int:
    print(*map(shown, products), sep="\n")
    return 0


def _kselftest_install() -> int:
    target = Path(given["INSTALL_PATH"] or BUILD / "kselftest").expanduser().absolute()
    return _made(packaging.install_kselftests(target))


# Each task, with the group of rig/packages.txt that it needs, if any.
TASKS: dict[str, tuple[str, Callable[[], int]]] = {
    "packages": ("check", lambda: 0),
    "tools": ("tools", _tools),
    "install": ("tools", lambda: install(_prefix(), given["DESTDIR"])),
    "uninstall": ("", lambda: uninstall(_prefix(), given["DESTDIR"])),
    "kselftest-install": ("rig", _kselftest_install),
    "dist": ("tools", lambda: _made(packaging.archive(steps.fresh(BUILD / "dist")))),
    "rpm": ("check", lambda: _made(*packaging.rpms(BUILD / "rpm"))),
    "deb": ("", lambda: _made(*packaging.debs(BUILD / "deb"))),
    "pkgbuild": ("tools", lambda: _made(packaging.pkgbuild(BUILD / "pkgbuild"))),
    "demo": ("rig", _demo),
    "check": ("check", lambda: _test("check")),
    "soak": ("check", lambda: _test("soak")),
    "bench": ("rig", _bench),
    "models": ("models", _models),
    "whisper": ("whisper", lambda: whisper.transcribe(given["AUDIO"], given["MODEL"])),
    "whisper-check": ("rig", lambda: whisper.check(given["ONLY"].split())),
    "traces": ("rig", lambda: _made(*traces.renew())),
    "fuzz": ("check", _fuzz),
    "coverage": ("check", lambda: coverage.measure(_suites("coverage"))),
    "lint": ("check", lambda: lint.run(sys.argv[2:], given["FILES"].split())),
    "docs": ("check", _docs),
}


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        raise RigError(f"usage: rig/task {'|'.join(TASKS)}")
    group, task = TASKS[sys.argv[1]]
    if group:
        apt.install_host(group)
    return task()


if __name__ == "__main__":
    steps.main(main)
