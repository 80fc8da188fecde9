# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The judging of figures, with made-up ones in place of a guest's."""

import importlib.util
import json
import re

import pytest

from anerig.paths import TOP
from anerig.steps import RigError

spec = importlib.util.spec_from_file_location("bench_run", TOP / "bench/run.py")
run = importlib.util.module_from_spec(spec)
spec.loader.exec_module(run)

QUEUES = {"queues.busy.1": 85, "queues.busy.2": 70, "queues.cpu.1": 10, "queues.cpu.2": 30,
          "queues.ahead": 4}


@pytest.fixture
def bench(monkeypatch, tmp_path):
    report = tmp_path / "bench.json"

    def call(figures, *arguments):
        monkeypatch.setattr(run, "measure", lambda *_: figures)
        return run.main(["--json", str(report), *arguments]), json.loads(report.read_text())

    return call


def test_figures_on_their_targets_pass(bench, capsys):
    status, report = bench(QUEUES, "queues")
    assert (status, report["met"], list(report["chips"])) == (0, True, ["t8103", "t6021"])
    assert "8 of 8 targets are met" in capsys.readouterr().out


@pytest.mark.parametrize("key, value", [("queues.busy.1", 84.99), ("queues.cpu.1", 30.01),
                                        ("queues.ahead", float("nan"))])
def test_one_figure_past_its_target_fails_the_run(bench, capsys, key, value):
    status, report = bench({**QUEUES, key: value}, "--family=m1", "queues")
    assert (status, report["met"]) == (1, False)
    assert capsys.readouterr().out.count("MISSED") == 1


def test_a_row_shows_its_worst_figure(bench):
    _, report = bench(QUEUES, "--family=m1", "queues")
    assert [row["measured"] for row in report["chips"]["t8103"]["rows"]] == [85, 70, 30, 4]


def test_a_figure_that_is_only_shown_is_neither_met_nor_missed(bench):
    status, report = bench({"calls.instructions.run": 1e6, "calls.accesses.run": 1e6,
                            "calls.flushes.run": 18, "calls.time.run": 1e6}, "--family=m2", "calls")
    assert (status, {row["met"] for row in report["chips"]["t6021"]["rows"]}) == (0, {None})


def test_a_row_for_the_base_m2_boots_only_that_chip(bench):
    status, report = bench({"programs.eight": 0.3, "programs.nine": 21}, "programs")
    assert (status, list(report["chips"])) == (1, ["t8112"])


def test_a_missing_figure_is_an_error_and_leaves_no_old_report(bench, tmp_path):
    bench(QUEUES, "queues")
    with pytest.raises(RigError, match="no figure named queues.busy.1"):
        bench({}, "queues")
    assert not (tmp_path / "bench.json").exists()


def test_a_group_with_a_script_is_measured_once_on_the_host(bench, monkeypatch, tmp_path):
    (tmp_path / "queues.py").write_text(
        f"for pair in {QUEUES | {'queues.ahead': 6}}.items(): print(*pair)")
    monkeypatch.setattr(run, "HOST", tmp_path)
    status, report = bench({}, "queues")
    assert (status, report["chips"]) == (1, {})
    assert [row["met"] for row in report["host"]["rows"]] == [True, True, True, False]


@pytest.mark.parametrize("arguments, message", [
    (["speed"], "there is no group 'speed'"),
    (["--family=m2", "packing"], "nothing to measure"),
    (["--json=/no/such/folder/bench.json"], "can't write to /no/such/folder"),
])
def test_wrong_usage_is_named(bench, capsys, arguments, message):
    with pytest.raises(SystemExit):
        bench({}, *arguments)
    assert message in capsys.readouterr().err


def test_the_manual_has_each_row_with_its_target():
    page = "".join(file.read_text() for file in (TOP / "Documentation").glob("*.rst"))
    for target in run.load_targets():
        assert {target.m1, target.m2, target.base_m2, target.host} <= {"held", "shown", "absent"}
        cells = filter(None, (target.measure, target.baseline, target.text()))
        assert re.search("^" + " +".join(map(re.escape, cells)) + " ", page, re.M), target.measure
