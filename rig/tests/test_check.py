# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The runner counts what ran, and lets no failure pass."""

import numpy as np
import pytest

from anerig import check, kernellog, plan, results, workloads
from anerig.steps import RigError


def suites(folder, text, target="check", only=""):
    (folder / "plan.toml").write_text(text)
    return plan.load(folder, target, only)


def counted(folder, line, extra=""):
    chosen = suites(folder, f"[[suite]]\nname = 's'\nrun = ['''{line}''']\n{extra}")
    return tuple(int(part.split()[0])
                 for part in results.summary(check.Runner(folder).run(chosen)).split(", "))


JUNIT = "<a><testcase/><testcase><skipped/></testcase><testcase><error/></testcase></a>"


@pytest.mark.parametrize("line, passed_failed_skipped", [
    ("true", (1, 0, 0)),
    ("false", (0, 1, 0)),
    (r"printf '1..3\nok 1 a\nnot ok 2 b\nok 3 c # SKIP why\n'; exit 1", (1, 1, 1)),
    (r"printf '1..1\nnot ok 1 a\n'", (0, 1, 0)),
    (r"printf '1..1\nok 1 a\n'; kill -SEGV $$", (1, 1, 0)),
    (r"printf '1..2\nok 1 a\n'", (1, 1, 0)),
    (r"printf '1..1\nok 1 a\nBail out!\n'", (1, 1, 0)),
    (r"printf '1..2\n  1..2\n  ok 1 x\n  ok 2 y\nok 1 a\nok 2 b\n'", (3, 0, 0)),
    (r"printf '1..1\n# ok 1 x\n# not ok 2 y\nnot ok 1 a\n'", (1, 1, 0)),
    (r"printf '1..1\n# ok 1 x\nnot ok 1 a # TIMEOUT\n'", (1, 1, 0)),
    (r"printf '1..0 # SKIP no device\n'; exit 4", (0, 1, 1)),
    (f"echo '{JUNIT}' >$ANE_JUNIT", (1, 1, 1)),
    ("echo '<a' >$ANE_JUNIT", (0, 1, 0)),
])
def test_cases_are_counted(tmp_path, line, passed_failed_skipped):
    assert counted(tmp_path, line + " ") == passed_failed_skipped


def test_suite_may_skip_only_if_it_says_so(tmp_path):
    assert counted(tmp_path, "exit 4", "may_skip = true") == (0, 0, 1)


def test_suite_that_overruns_fails(tmp_path):
    assert counted(tmp_path, "sleep 1000", "timeout = 0") == (0, 1, 0)


PLAN = """
[[suite]]
name = "a-{soc}"
each = [{ soc = "t8103" }, { soc = "t6001" }]
guest = ["--soc", "{soc}"]
run = ["echo {soc} ${HOME}"]
[[suite]]
name = "long"
run = ["true"]
in = ["soak"]
"""


def test_plan_is_expanded_and_filtered(tmp_path):
    (suite,) = suites(tmp_path, PLAN, only="*6001")
    assert (suite.guest, suite.commands) == (["--soc", "t6001"], ["echo t6001 ${HOME}"])
    assert [suite.name for suite in suites(tmp_path, PLAN, "soak")] == ["long"]


@pytest.mark.parametrize("text, only, cause", [
    (PLAN, "typo", "a-t8103 a-t6001"),
    (PLAN + "kmemleek = true", "", "unknown key"),
    (PLAN + "kmemleak = true", "", "for guest suites"),
    (PLAN + "timeout = '5'", "", "must be"),
    (PLAN + PLAN, "", "used twice"),
])
def test_mistake_in_a_plan_is_an_error(tmp_path, text, only, cause):
    with pytest.raises(RigError, match=cause):
        suites(tmp_path, text, only=only)


@pytest.mark.parametrize("line, splat, noise", [
    ("<3>[ 1.5] BUG: sleeping function called from invalid context", True, True),
    ("<3>[ 1.5] irq 17: nobody cared (try booting with irqpoll)", True, True),
    ("<4>[ 1.5] DMA-API: ane: device driver frees DMA memory twice", True, True),
    ("<3>[ 1.5] ane 26bc04000.ane: job timed out", False, True),
    ("<6>[ 1.5] DMA-API: preallocated 65536 debug entries", False, False),
    ("<12>[ 1.5] WARNING: written by a test", False, False),
    ("<4>[ 1.5] kmemleak: Cannot allocate a kmemleak_object structure", True, True),
    ("<4>[ 1.5] kmemleak: Cannot allocate a scan area, scanning the full object", False, False),
    ("<6>[ 1.5] kmemleak: Kernel memory leak detector initialized", False, False),
    ("<4>[ 1.5] hrtimer: interrupt took 900 ns", False, False),
])
def test_kernel_messages_are_sorted(line, splat, noise):
    assert (bool(kernellog.splats(line)), bool(kernellog.noise(line, []))) == (splat, noise)


def test_message_is_allowed_only_within_the_test_that_announces_it():
    log = "\n".join([
        "<3>[ 1.0] ane: wedged early",
        "<12>[ 2.0] ane-test: expect wedged",
        "<12>[ 2.0] ane-test: expect stuck",
        "<3>[ 3.0] ane: wedged", "<3>[ 3.1] ane: stuck", "<3>[ 3.2] ane: something else",
        "<12>[ 4.0] ane-test: over",
        "<3>[ 5.0] ane: wedged late"])
    assert kernellog.noise(log, []) == [
        "ane: wedged early", "ane: something else", "ane: wedged late"]


@pytest.mark.parametrize("got, expected, tolerance, right", [
    (1.0, 1.0, (0, 0), True),
    (1.001, 1.0, (0, 0), False),
    (101, 100, (0.5, 0.005), True),
    (102, 100, (0.5, 0.005), False),
    (-0.0, 0.0, (0, 0), True),
    (-0.0, 0.0, (0, 0, True), False),
    (np.inf, np.inf, (0, 0), True),
    (65504, np.inf, (1, 1), False),
    (np.nan, np.nan, (1, 1), False),
    (np.nan, np.nan, (0, 0, True), False),
    ([1, 1], [1], (0, 0), False),
])
def test_outputs_are_compared(got, expected, tolerance, right):
    arrays = (np.array([value], np.float16) for value in (got, expected))
    assert (workloads.difference(*arrays, *tolerance) is None) == right


def test_small_file_repeats_along_each_axis(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2], [3, 4]], np.float16))
    assert workloads.Tensor(tmp_path / "a.npy", (3, 3)).load().tolist() == [
        [1, 2, 1], [3, 4, 3], [1, 2, 1]]
