# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""ane.compare(), with the real ONNX Runtime."""

import numpy as np
import onnx
import pytest

import ane


def network(wrong=None):
    """Four convolutions. The one called `wrong` has its weights reversed."""
    random, graph = np.random.default_rng(1), ane.Graph()
    value = graph.input("x", (1, 8, 12, 12))
    for name in "abcd":
        weights = random.normal(0, 0.15, (8, 8, 3, 3))
        value = graph.node("Conv", value, weights[::-1] if name == wrong else weights,
                           pads=[1, 1, 1, 1], name=name)
        value = graph.node("Relu", value)
    graph.output(value, "y")
    return graph


@pytest.mark.parametrize("target", ["m1", "m2"])
def test_a_right_model_has_only_the_error_of_halves(target):
    result = ane.compare(network(), target=target)
    errors = [each.error for each in result.layers if each.error is not None]
    assert result.first is None
    assert len(errors) >= 4 and all(1e-5 < error < 5e-3 for error in errors)


@pytest.mark.parametrize("wrong", "acd")
def test_a_planted_wrong_layer_is_named(wrong):
    result = ane.compare(network(), model=ane.compile(network(wrong)))
    assert wrong in result.first.layer.nodes and result.first.error > 0.5
    assert repr(wrong) in str(result).splitlines()[-1]


def test_given_inputs_and_external_data(tmp_path):
    onnx.save(onnx.load_from_string(bytes(network())), tmp_path / "net.onnx",
              save_as_external_data=True, size_threshold=0)
    result = ane.compare(tmp_path / "net.onnx", {"x": np.zeros((8, 12, 12))})
    assert {each.error for each in result.layers} - {None} == {0}
