# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A reboot or a power-off in mid-job. Only the model can say afterwards what was left running."""

import json
import subprocess

import pytest

from anerig.paths import RIG

JOB_US = 3_000_000
CPU_CONTROL = "ane+0x1400044"
RUN = 0x10

SCRIPT = """
    cd /usr/share/ane/workloads/{family}/add
    events=/sys/kernel/tracing
    echo 1 >$events/events/ane/ane_job_start/enable
    anectl run --timeout 10000 program.hwx -i in0.npy -i in1.npy -o /tmp/out.npy &
    until grep -q ane_job_start $events/trace; do sleep 0.1; done
    {command} -f"""


@pytest.mark.parametrize(("soc", "family", "command"),
                         [("t8103", "h13", "poweroff"), ("t8112", "h14", "reboot")])
def test_the_job_finishes_and_the_engine_is_left_quiet(tmp_path, soc, family, command):
    stats, trace = tmp_path / "stats", tmp_path / "trace"
    result = subprocess.run(
        [RIG / "run", "--soc", soc, "--tools=anectl", "--cpus=1", "--stats", stats,
         "--set", f"job_us={JOB_US}", "--set", f"trace={trace}", "--timeout", "600",
         "--", "sh", "-c", SCRIPT.format(family=family, command=command)],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    assert "the guest stopped before the command had ended" in result.stderr
    totals = json.loads(stats.read_text())
    assert (totals["jobs"], totals["busy_ns"], totals["hazards"]) == (1, JOB_US * 1000, 0)

    if family == "h14":
        accesses = map(str.split, trace.read_text().splitlines())
        running = [bool(int(value, 16) & RUN) for _, kind, _, place, value in accesses
                   if (kind, place) == ("W4", CPU_CONTROL)]
        assert running[-2:] == [True, False]
