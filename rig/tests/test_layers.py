# SPDX-License-Identifier: GPL-2.0-only OR MIT

from anerig.lint.layers import upward_uses

SYMBOLS = {"low.o": "low T 0 4\nprintk U\n", "high.o": "high T 0 4\ntable R 0 8\nlow U\n"}


def test_calls_downward_and_into_the_kernel_pass():
    assert upward_uses(["low.o", "high.o"], SYMBOLS) == []


def test_upward_call_and_upward_use_of_data_are_named():
    found = upward_uses(["low.o", "high.o"], {**SYMBOLS, "low.o": "low T 0 4\nhigh U\ntable U\n"})
    assert [text.split(",")[0] for text in found] == [
        "low.o uses high of high.o", "low.o uses table of high.o"]
