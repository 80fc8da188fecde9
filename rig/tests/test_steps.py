# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A step runs once for its inputs, and again after a failure."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from anerig import apt, checkout, fdt
from anerig.steps import RigError, cached, scratch


def counting(target, key, then="true"):
    script = f'echo >>"$0"; {then}'
    cached(target, key, "counting", lambda step: step.run("sh", "-c", script, target))
    return len(target.read_text())


def test_step_runs_again_only_for_other_inputs(tmp_path):
    assert [counting(tmp_path / "t", key) for key in "aabba"] == [1, 1, 2, 2, 3]


def test_failed_step_says_why_and_leaves_nothing_trusted(tmp_path):
    counting(tmp_path / "t", "a")
    with pytest.raises(RigError, match=r"(?s)counting failed.*\n  42\n.*t\.log"):
        counting(tmp_path / "t", "b", then="echo $((6 * 7)); false")
    assert counting(tmp_path / "t", "a") == 3


def test_concurrent_runs_do_a_step_once(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: counting(tmp_path / "t", "a", "sleep 0.2"), range(4))) == {1}


def test_scratch_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(tmp_path):
    (tmp_path / "scratch-killed").mkdir()
    with scratch(tmp_path) as first, scratch(tmp_path) as second:
        assert set(tmp_path.glob("scratch-*")) == {first, second}
    assert not list(tmp_path.glob("scratch-*"))


def test_mirror_follows_the_sources_and_leaves_out_what_kbuild_made(tmp_path):
    source, mirror = tmp_path / "source", tmp_path / "mirror"
    source.mkdir()
    for name in ("old.c", "old.o", "old.mod.c", "Module.symvers"):
        (source / name).touch()
    checkout.mirror(checkout.sources(source, ["."]), mirror)
    (source / "old.c").rename(source / "new.c")
    checkout.mirror(checkout.sources(source, ["."]), mirror)
    assert [file.name for file in mirror.iterdir()] == ["new.c"]


def test_tools_need_no_cross_compiler_and_the_demo_no_linter():
    tools, rig, check = (set(apt.host_packages(group)) for group in ("tools", "rig", "check"))
    assert tools < rig < check
    assert "gcc-aarch64-linux-gnu" in rig - tools and "clang-tidy" in check - rig


def test_device_tree_reads_back_and_a_cut_one_is_refused():
    blob = fdt.flatten(fdt.Node("", {"a": b"odd"}, [fdt.Node("n@1", {"b": fdt.cells(1, 2)})]))
    root = fdt.parse(blob, "tree")
    assert (root.properties, root.named("n")[0].cells("b")) == ({"a": b"odd"}, [1, 2])
    for size in range(len(blob)):
        with pytest.raises(RigError, match="not a flattened device tree"):
            fdt.parse(blob[:size], "tree")
