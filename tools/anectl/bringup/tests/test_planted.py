# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""One M1 with all four kinds of fault, over as many boots as that takes, and then mended."""

import json
import shlex
import shutil

import pytest
from boots import (BILINEAR, BRINGUP, HAZARD, OFFSET_AND_GAIN, POOL, as_nobody, attempts, boot,
                   not_passed, step)

RESETS, HANGS, WRONG = ("form/offset-and-gain/apple", "form/bilinear-upsampling/apple",
                        "form/max-pool/inferred")
SOME = f"{BRINGUP} --only {RESETS} form/bilinear-upsampling {WRONG} form/softmax"
FAULTS = [f"plant_reset={OFFSET_AND_GAIN}", f"plant_hang={BILINEAR}", f"plant_wrong={POOL}",
          "plant_read=ane+0x1c2400c:0x40"]
# A hang then takes a second, and a sound job is never seen running that late.
QUICK = ["--param", "timeout_ms=1000"]
DISK = "mkdir -p /var/lib /share/state && ln -s /share/state /var/lib/ane"
LOADS = """
import ane, numpy
for name in ("gain", "pool", "relu"):
    graph = ane.Graph()
    x = graph.input("x", (1, 8, 20, 20), numpy.float32)
    factors = numpy.arange(1, 9, dtype=numpy.float32).reshape(8, 1, 1)
    graph.output(graph.node("Add", graph.node("Mul", x, factors), factors) if name == "gain" else
                 graph.node("MaxPool", x, kernel_shape=[2, 2]) if name == "pool" else
                 graph.node("Relu", x), "y")
    model = ane.compile(graph)
    model.write(f"/share/{name}.anem")
    try:
        ane.Device.open().load(model)
        print(name, "loads")
    except ane.Error as error:
        print(name, "is refused:", error.errno, error)
"""


@pytest.fixture(name="story", scope="module")
def story_fixture(tmp_path_factory):
    share = tmp_path_factory.mktemp("planted")

    def run(lines, settings, status=0):
        return boot(share, "t8103", lines, QUICK, settings, status)

    story = run({"disk": DISK, "first": SOME}, FAULTS, HAZARD)
    story |= run({"disk": DISK, "unaware": "python3 -c " + shlex.quote(LOADS),
                  "early": "anectl doctor", "second": SOME}, FAULTS, HAZARD)
    # From here the machine's own folder does not outlast a boot.
    shutil.rmtree(share / "state")
    story |= run({
        "third": SOME,
        "doctor": as_nobody("anectl doctor --json"),
        "mode": "cat /sys/module/ane/parameters/bringup",
        "bench": "chmod 666 /dev/accel/accel0; cp /share/pool.anem /tmp; "
                 + as_nobody("anectl bench -n1 /tmp/pool.anem"),
        "verify": "anectl verify /share/gain.anem",
        "sound": "anectl verify /share/relu.anem",
        "simulated": "anectl bench --sim -n1 /share/pool.anem",
    }, FAULTS)
    return story | run({
        "mended": SOME,
        "still": "anectl verify /share/pool.anem && anectl verify /share/gain.anem",
        "retried": f"{SOME} --retry {RESETS} {HANGS}",
        "free": "anectl verify /share/gain.anem",
        "well": "anectl doctor",
    }, [])


def test_the_report_names_the_step_even_if_nobody_comes_back(story):
    assert story["first"].status is None
    assert not_passed(story["first"].report) == {RESETS: "running"}


def test_a_form_that_reset_the_machine_is_refused_before_bring_up_runs_again(story):
    gain, pool, relu = story["unaware"].text.splitlines()
    assert gain.startswith("gain is refused: 1 ") and "the form 'offset and gain'" in gain
    assert (pool, relu) == ("pool loads", "relu loads")


def test_after_a_reset_it_says_so_and_tries_the_plain_sequences(story):
    assert f"reset or froze in the step {RESETS}." in story["second"].text
    assert f"reset or froze in the step {RESETS}, with bringup=1." in story["third"].text
    assert attempts(story["third"].report, RESETS) == [("default", "reset"), ("bringup=1", "reset")]
    assert story["mode"].text == "N\n"


def test_the_report_names_each_fault_and_goes_on(story):
    report = story["third"].report
    assert story["third"].status == 1 and not report["passed"]
    assert not_passed(report) == {RESETS: "reset", HANGS: "hung", WRONG: "wrong",
                                  "form/bilinear-upsampling/inferred": "skipped"}
    assert step(report, WRONG)["attempts"][0]["facts"] == {"values": 1568, "differing_values": 1568}
    assert step(report, "form/softmax/inferred")["result"] == "passed"
    assert {(each["form"], each["what"]) for each in report["failed_forms"]} == {
        ("offset and gain", "caused a reset"), ("bilinear upsampling", "hung the engine"),
        ("max pool", "gave a wrong result")}
    assert report["trace"]["first_difference"] == {
        "step": "nodes", "line": 1, "model": "read 0x2000c TQ_EN = 0x2000",
        "machine": "read 0x2000c TQ_EN = 0x2040"}
    for words in (RESETS, HANGS, WRONG, "TQ_EN = 0x2040"):
        assert words in " ".join(report["problems"]) and words in story["third"].text


def test_a_hang_leaves_its_dump_and_its_line_but_no_process(story):
    hang = step(story["third"].report, HANGS)["attempts"][0]
    assert "cause: timeout" in hang["dump"]
    assert any(line.endswith("of <process> failed: timeout") for line in hang["kernel"])
    assert "process:" not in json.dumps(hang["dump"])


def test_failed_forms_are_refused_by_name_to_all_but_the_simulator(story):
    assert story["bench"].status == 1
    assert "'max pool', which gave a wrong result" in story["bench"].text
    assert story["verify"].status == 1 and f"--retry {RESETS}" in story["verify"].text
    assert story["sound"].status == 0 and story["simulated"].status == 0


def test_doctor_warns_of_what_has_not_passed(story):
    assert f"not passed: {RESETS} (running)" in story["early"].text
    (found,) = (each for each in json.loads(story["doctor"].text)["checks"]
                if each["check"] == "bring-up")
    assert found["status"] == "warning" and "are refused" in found["detail"]
    for words in (f"{RESETS} (reset)", f"{HANGS} (hung)", f"{WRONG} (wrong)"):
        assert words in found["detail"]
    assert "Nothing is wrong" in story["well"].text


def test_a_wrong_form_is_tried_again_and_a_harmful_one_only_on_request(story):
    assert set(not_passed(story["mended"].report).values()) == {"reset", "hung", "skipped"}
    assert story["mended"].report["trace"]["result"] == "same"
    assert "pool.anem: the M1" in story["still"].text and "caused a reset" in story["still"].text

    assert not not_passed(story["retried"].report) and not story["retried"].report["failed_forms"]
    assert story["free"].status == 0, story["free"]
