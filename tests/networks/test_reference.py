# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""That the checks would notice a wrong answer."""

import numpy as np
import onnxruntime
import pytest

import graphs
import report
import zoo
from graphs.builder import Builder
from reference import Reference


def one_node(op, **attributes):
    g = Builder(0, 20)
    y = g.node(op, g.fresh(7, 9), **attributes)
    return Reference(*g.model([y])), y.name, y.values.copy()


def test_a_view_may_not_be_off_by_one_unit():
    reference, name, values = one_node("Transpose")
    assert reference.difference(name, values) is None
    values[3, 4] = np.nextafter(np.float16(values[3, 4]), np.float16(9))
    assert "1 of the 63 values" in reference.difference(name, values)


@pytest.mark.parametrize("change, passes", [(0.005, True), (0.01, False), (np.nan, False)])
def test_a_table_has_its_own_tolerance(change, passes):
    reference, name, values = one_node("Sigmoid")
    values[3, 4] += change
    assert (reference.difference(name, values) is None) == passes


def test_two_elements_that_change_places_are_nearly_always_noticed():
    random, noticed = np.random.default_rng(0), []
    for seed in range(40):
        model, inputs, _ = graphs.generate(seed)
        reference = Reference(model, inputs)
        whole = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
        for port, values in zip(model.graph.output, whole):
            assert reference.difference(port.name, values) is None
            for places in random.integers(0, values.size, (5, 2)):
                swapped = values.copy()
                swapped.flat[places] = values.flat[places[::-1]]
                if not np.array_equal(swapped, values):
                    noticed.append(reference.difference(port.name, swapped) is not None)
    assert np.mean(noticed) > 0.9


def test_a_detectors_boxes_do_not_hide_its_scores():
    expected = np.concatenate([np.full((1, 4, 9), 300.0), np.full((1, 80, 9), 0.1)], 1)
    got = expected.copy()
    got[:, 4:] *= 1.1
    figures = report.accuracy(got, expected, zoo.NETWORKS["yolov8n"])
    assert figures["scores_error"] == pytest.approx(0.1)


@pytest.mark.parametrize("change, count", [
    ({}, 0), ({"tasks": 46}, 1), ({"error": np.nan}, 1), ({"top_classes": [3, 4]}, 1)])
def test_a_figure_past_its_target_is_a_miss(change, count):
    row = {"network": "mobilenet-v1", "error": 0.02, "tasks": 45, "bytes_ratio": 1.3,
           "memory_ratio": 2.5, "top_classes": [3, 3]}
    assert len(list(report.misses(row | change))) == count
