# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The machine as a boot loader and Asahi's kernel leave it, and what the driver writes to it."""

import re
import subprocess
from types import SimpleNamespace

import pytest

from anerig import devicetree, fdt, kernel
from anerig.paths import RIG, TOP
from anerig.socs import SOCS

FUNCTIONS = """
    state() {
        awk -v name=$1 '/^[^ ]/ && $1 == name { print $2 }' /sys/kernel/debug/pm_genpd/*_summary
    }
    await() {
        for try in $(seq 300); do eval "$1" && return; sleep 0.2; done
        echo "gave up waiting for $1"; false
    }
    engine=$(echo /sys/bus/platform/devices/*.ane)
"""


def boot(script, *options):
    result = subprocess.run(
        [RIG / "run", "--kernel=release", "--cpus=1", "--silent", "--timeout=600",
         "--set=boot_power=on", *options, "--", "sh", "-ec", FUNCTIONS + script],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=False)
    print(result.stdout)
    assert result.returncode == 0
    return dict(re.findall(r"^@(.*): (.*)$", result.stdout, re.M))


@pytest.fixture(scope="module")
def reloaded(tmp_path_factory):
    """On T600x the engine is itself a consumer of ane_sys_cpu, as two of its DARTs are."""
    trace = tmp_path_factory.mktemp("reloaded") / "trace"
    answers = boot("""
        ane_recovery --gtest_filter='Recovery.JobAfter*:Leftovers.AreGoneBefore*'
        rmmod ane
        await '[ $(state ane_sys) != on ]'
        dart=/sys/bus/platform/devices/285810000.iommu/power
        echo on >$dart/control; echo auto >$dart/control
        await "grep -q suspended $dart/runtime_status"
        echo "@without a driver: $(state ane_sys_cpu)"
        modprobe ane
        await '[ $(state ane_sys) != on ]'
        echo "@with an idle driver: $(state ane_sys_cpu)"
        ane_recovery --gtest_filter='Recovery.JobAfterAHang*'
        """, "--soc=t6001", f"--set=trace={trace}")
    writes = [(place, int(value, 16)) for _, kind, _, place, value
              in map(str.split, trace.read_text().splitlines()) if kind == "W4"]
    return SimpleNamespace(answers=answers, writes=writes)


def test_a_domain_that_was_on_at_boot_stays_on_until_its_consumer_has_a_driver(reloaded):
    assert reloaded.answers == {"without a driver": "on", "with an idle driver": "off-0"}


def test_no_register_is_written_that_other_drivers_leave_alone(reloaded):
    manager, queues = 0x1c24000, 0x1c25000
    known = {manager + offset for offset in (0x00, 0x04, 0x08, 0x0c, 0x68, 0x6c, 0x70)}
    known |= {queues + 0x148 * queue + offset for queue in range(8)
              for offset in (0x000, 0x010, 0x0a0, 0x12c)}
    known |= {queues + 0x148 * 4 + offset for offset in (*range(0x20, 0xa0, 4), 0x130, 0x134)}
    of_darts = {0x20, 0x34, 0x40, 0xfc, *range(0x100, 0x140, 4), *range(0x200, 0x300, 4)}
    places = {f"ane+{offset:#x}" for offset in known}
    places |= {f"dart{index}+{offset:#x}" for index in range(3) for offset in of_darts}
    written = {place for place, _ in reloaded.writes if not place.startswith("pmgr")}
    assert f"ane+{manager + 0x08:#x}" in written and written <= places


def test_turning_translation_off_is_among_the_departures(reloaded):
    """apple-dart's own reset goes on to the next stream's TCR."""
    writes = reloaded.writes
    assert any(write == ("dart0+0x100", 0) and after[0] == "dart1+0x100"
               for write, after in zip(writes, writes[1:]))
    departures = (TOP / "Documentation/chips.rst").read_text().partition("Departures from")[2]
    assert "Writing 0 to the DARTs' TCR" in departures


def test_no_recovery_is_claimed_while_another_consumer_keeps_ane_sys_on(tmp_path):
    """Not even after system sleep. Two users are still kept apart."""
    root = devicetree.with_engine(kernel.source(), SOCS["t8103"], tmp_path)
    (system,) = [node for node in root.walk() if node.strings("label") == ["ane_sys"]]
    root.named("soc")[0].children.append(fdt.Node("other", {
        "compatible": fdt.strings("test,no-driver"), "label": fdt.strings("ane_other"),
        "power-domains": system.properties["phandle"]}))
    (tmp_path / "tree.dtb").write_bytes(fdt.flatten(root))
    script = """
        ane_recovery --gtest_filter='Leftovers.AreGoneBe*'
        ane_recovery --gtest_filter='Recovery.JobAfterAHang*' &
        await 'grep -q 1 $engine/wedged'
        kill -9 $!; wait $! || true
        echo 0 >/sys/module/suspend/parameters/pm_test_delay
        echo platform >/sys/power/pm_test; echo freeze >/sys/power/state
        echo "@after sleep: $(cat $engine/wedged)"
        echo "@ane_sys: $(state ane_sys)"
        """
    answers = boot(script, "--dtb", tmp_path / "tree.dtb", "--no-overlay",
                   "--allow=wedged: its power stayed on", "--allow=deferred probe timeout")
    assert answers == {"after sleep": "1", "ane_sys": "on"}


def test_the_tree_with_one_dart_gives_the_engine_the_windows_of_all_three(tmp_path):
    root = devicetree.with_one_dart(kernel.source(), SOCS["t8103"], tmp_path)
    (engine,) = [node for node in root.walk() if node.strings("compatible") == ["apple,t8103-ane"]]
    assert len(engine.cells("iommus")) == 2
    assert dict(zip(engine.strings("reg-names"), engine.cells("reg")[1::4])) == {
        "engine": 0x6bc04000, "dart0": 0x6b800000, "dart1": 0x6b810000, "dart2": 0x6b820000}
    assert dict(zip(engine.strings("interrupt-names"), engine.cells("interrupts")[1::3])) == {
        "ane": 416, "dart": 417}
