# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Which nodes go to the engine, and that the answers are right."""

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_ane as ep
import pytest
from graphs import (Builder, assert_close, attend, check, cnn, counting, encoder, interrupted,
                    linear, noise, on_cpu, places, session)
from onnx import helper


@pytest.mark.parametrize("chip", ["m1", "m2", "1"])
def test_a_cnn_runs_whole(chip, monkeypatch):
    monkeypatch.setenv("ANE_SIM", chip)
    running = session(cnn(), whole=True)
    for seed in range(2):
        check(running, cnn(), x=noise(1, 3, 16, 16, seed=seed))


def test_weights_may_be_in_another_file(tmp_path):
    onnx.save(onnx.load_from_string(cnn(("n", 3, 8, 8))), tmp_path / "model.onnx",
              save_as_external_data=True, size_threshold=200)
    check(session(tmp_path / "model.onnx", whole=True), cnn(("n", 3, 8, 8)), x=noise(2, 3, 8, 8))


def test_no_group_goes_round_a_node_on_the_cpu():
    where = places(interrupted())
    assert [where[name].group for name in ("first", "odd", "second", "last")] == [0, None, 1, 1]
    assert where["odd"].operator == "Atan" and where["odd"].reason
    check(session(interrupted()), interrupted(), runs=2, x=noise(4, 32))


@pytest.mark.parametrize("seed", range(12))
def test_any_mixture_of_nodes_is_claimed_as_reported(seed):
    b = Builder(seed)
    values = [b.input("x", ["n" if seed % 2 else 4, 32])]
    for _ in range(20):
        x, y = (values[-1 - int(b.random.integers(min(len(values), 5)))] for _ in range(2))
        values.append([lambda: b.Atan(x), lambda: b.MatMul(x, b.weights(32, 32)),
                       lambda: b.Add(x, y), lambda: b.Reshape(x, b.Shape(y))][
                           b.random.integers(4)]())
    read = {name for node in b.nodes for name in node.input}
    model = b.file(*(name for name in values if name not in read))
    groups = {place.group for place in places(model).values()} - {None}
    assert groups
    check(session(model), model, runs=len(groups), x=noise(4, 32))


def test_small_groups_stay_on_the_cpu():
    small, = ep.explain(linear())
    assert small.group is None and "the CPU is faster" in small.reason
    assert {place.group for place in ep.explain(cnn((1, 3, 32, 32)))} == {0}


def test_a_session_with_no_cpu_takes_small_groups_too():
    options = ep.session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    check(ort.InferenceSession(linear(), options, enable_fallback=False), linear(), x=noise(4, 32))


def test_a_tensor_of_six_axes_does_not_cross_the_edge():
    b = Builder()
    y = b.MatMul(b.input("x", [4, 32]), b.weights(32, 16), name="product")
    model = b.file(b.Atan(b.Reshape(y, [2] * 6, name="view")))
    assert [places(model)[name].group for name in ("product", "view")] == [0, None]
    check(session(model), model, x=noise(4, 32))


def test_an_encoder_is_one_group_at_any_batch_and_length():
    model, random = encoder(), np.random.default_rng(0)
    where = places(model)
    assert {place.group for place in where.values() if place.operator == "MatMul"} == {0}
    assert where["embedding"].group is None
    running = session(model)
    for batch, length in ((1, 5), (3, 17), (2, 40)):
        mask = np.arange(length) < random.integers(2, length + 1, (batch, 1))
        check(running, model, ids=random.integers(100, size=(batch, length)), mask=np.int64(mask))


def test_a_shape_that_the_cpu_needs_too_keys_the_compile():
    b = Builder()
    rows = b.Concat(b.Shape(b.input("like", ["n", "m"], np.int64)), [-1], axis=0, name="rows")
    model = b.file(b.Reshape(b.MatMul(b.input("x", [12, 32]), b.weights(32, 16)), rows,
                             name="view"), rows)
    running = session(model)
    for like in ((3, 4), (2, 6), (3, 4)):
        check(running, model, x=noise(12, 32), like=np.zeros(like, np.int64))
    assert [places(model)[name].group for name in ("rows", "view")] == [None, 0]


def test_it_keeps_a_bounded_number_of_sizes():
    model = linear(("n", 32))
    running = session(model, max_shapes=2)
    # 3 drives 2 out, since 1 was used later. The disk still has it.
    for rows, compiled, from_cache in ((1, 1, 0), (2, 1, 0), (1, 0, 0), (3, 1, 0), (1, 0, 0),
                                       (2, 0, 1)):
        with counting(1, compiled=compiled, from_cache=from_cache):
            check(running, model, x=noise(rows, 32))


def test_an_empty_batch_goes_to_the_cpu():
    with counting(0, cpu_runs=1):
        assert session(linear(("n", 32))).run(None, {"x": noise(0, 32)})[0].shape == (0, 16)


def test_the_branches_of_an_if_are_claimed():
    def branch(seed):
        b = Builder(seed)
        return onnx.load_from_string(b.file(b.MatMul("hidden", b.weights(32, 16)))).graph

    b = Builder()
    b.MatMul(b.input("x", [4, 32]), "w", name="hidden")
    b.constants.append(onnx.numpy_helper.from_array(b.weights(32, 32), "w"))
    model = b.file(b.If(b.input("which", [], bool), then_branch=branch(1), else_branch=branch(2)))
    running = session(model)
    runs = 1 if ort.__version__.startswith(("1.24.", "1.25.")) else 2
    for which in (True, False):
        check(running, model, runs=runs, x=noise(4, 32), which=np.array(which))


def test_a_weight_that_the_caller_may_replace_is_no_constant():
    model = onnx.load_from_string(linear())
    model.graph.input.append(helper.make_tensor_value_info("c0", 1, [32, 16]))
    running = session(file := model.SerializeToString())
    check(running, file, x=noise(4, 32))
    check(running, file, x=noise(4, 32), c0=noise(32, 16, seed=2))


@pytest.mark.parametrize("dtype", [np.float16, np.uint8])
def test_inputs_of_other_types(dtype):
    b = Builder()
    model = b.file(b.MatMul(b.Cast(b.input("x", [4, 32], dtype), to=1), b.weights(32, 16)))
    check(session(model, whole=True), model, x=abs(noise(4, 32) * 40).astype(dtype))


@pytest.mark.parametrize("scale, spot", [(1, 1e6), (1, -1e30), (1, np.inf), (1, np.nan), (1e-7, 0)])
def test_an_input_beyond_float16_gets_the_cpus_answer(scale, spot):
    good = noise(4, 32)
    bad = good * np.float32(scale)
    bad[1, 2] = spot
    running = session(linear())
    with counting(0, cpu_runs=1):
        np.testing.assert_allclose(running.run(None, {"x": bad})[0], on_cpu(linear(), x=bad)[0],
                                   rtol=1e-4)
    check(running, linear(), x=good)
    with pytest.raises(Exception, match="'x'.*disable_cpu_ep_fallback"):
        session(linear(), whole=True).run(None, {"x": bad})


@pytest.mark.parametrize("weights, values", [(1000, 1000), (1e-3, 1e-3), (1e-6, 1e-3)])
def test_an_output_beyond_float16_gets_the_cpus_answer(weights, values):
    model, x = linear(scale=weights), noise(4, 32) * np.float32(values)
    with counting(0, cpu_runs=1):
        assert_close(session(model).run(None, {"x": x}), on_cpu(model, x=x))


@pytest.mark.parametrize("hidden", [-3.4e38, -np.inf])
def test_a_mask_from_the_cpu_is_no_reason_to_leave_the_engine(hidden):
    b = Builder()
    model = b.file(attend(b, b.input("x", [1, 8, 32]), b.input("mask", [1, 1, 8, 8])))
    mask = np.triu(np.full((1, 1, 8, 8), hidden, np.float32), 1)
    running = session(model)
    check(running, model, x=noise(1, 8, 32), mask=mask)

    mask[0, 0, 3] = -3.4e38
    with counting(0, cpu_runs=1):
        assert_close(running.run(None, {"x": noise(1, 8, 32), "mask": mask}),
                     on_cpu(model, x=noise(1, 8, 32), mask=mask))


def test_scores_that_float16_would_blur_get_the_cpus_answer():
    b = Builder()
    model = b.file(b.MatMul(b.Softmax(b.input("x", [4, 32])), b.weights(32, 16)))
    running, large = session(model), noise(4, 32) + 10000
    check(running, model, x=noise(4, 32))
    with counting(0, cpu_runs=1):
        assert_close(running.run(None, {"x": large}), on_cpu(model, x=large))


def test_the_body_of_a_sequence_map_does_not_stop_the_session():
    body = Builder()
    body = onnx.load_from_string(body.file(body.MatMul(body.input("item", [4, 32]),
                                                       body.weights(32, 16), name="inner"))).graph
    body.output[0].CopyFrom(helper.make_tensor_value_info(body.output[0].name, 1, [4, 16]))
    b = Builder()
    items = b.SequenceConstruct(b.MatMul(b.input("x", [4, 32]), b.weights(32, 32)), "x")
    model = b.file(b.ConcatFromSequence(b.SequenceMap(items, body=body), axis=0))
    check(session(model), model, x=noise(4, 32))


@pytest.mark.parametrize("gate", ["none", "tanh", "silu"])
def test_small_values_survive_a_gate_and_a_normalisation(gate):
    b = Builder(opset=20)
    x = b.input("x", [1, 64, 640])
    y = b.Mul(x, b.Sigmoid(x)) if gate == "silu" else b.Gelu(x, approximate=gate)
    model = b.file(b.LayerNormalization(b.Transpose(y, perm=[0, 2, 1]), np.ones(64, np.float32)))
    check(session(model, whole=True), model, x=noise(1, 64, 640) / 32)
