import itertools

import numpy as np
import pytest

from runtime import CaptureRejected, ModelError, Session
from runtime.graph.load import load
from runtime.graph.place import place
from runtime.ops.attention import MultiHeadAttention
from runtime.ops.base import Operand
from tests.runtime.onnx_models.models import (
    normal,
    one_node,
    onnxruntime_outputs,
    parse,
    run_twice,
    segments_line,
)
from tests.runtime.oracle import assert_matches

BATCH, HEADS, SIZE, TOKENS, PAST = 2, 3, 4, 5, 2
QKV = [normal(BATCH, TOKENS, HEADS * SIZE, seed=seed) for seed in range(3)]
PASTS = [normal(BATCH, HEADS, PAST, SIZE, seed=seed) for seed in range(2)]
WITH_PRESENT = ("y", "present_key", "present_value")
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


def attention(inputs, **options):
    return one_node("MultiHeadAttention", inputs, domain="com.microsoft", **{"num_heads": HEADS, **options})


def padding_mask(total):
    return (np.arange(total) < np.array([[total], [total - 2]])).astype(np.int32)


@pytest.mark.parametrize(
    ("bias", "mask", "attention_bias", "past", "causal"), list(itertools.product([0, 1], repeat=5))
)
def test_equals_onnxruntime(device, bias, mask, attention_bias, past, causal):
    total = TOKENS + PAST * past
    inputs = [
        *QKV,
        normal(3 * HEADS * SIZE) if bias else None,
        padding_mask(total) if mask else None,
        normal(1, HEADS, TOKENS, total) if attention_bias else None,
        *(PASTS if past else []),
    ]
    model, feeds = attention(inputs, outputs=WITH_PRESENT if past else ("y",), unidirectional=causal)
    assert_matches(run_twice(model, feeds, device), onnxruntime_outputs(model, feeds), **CLOSE)


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ([QKV[0], normal(BATCH, 7, HEADS * SIZE), normal(BATCH, 7, HEADS * 6)], {"scale": 0.3}),
        ([QKV[0], normal(BATCH, HEADS, 7, SIZE), normal(BATCH, HEADS, 7, SIZE, seed=1), normal(3 * HEADS * SIZE)], {}),
        ([*QKV, None, np.array([5, 2], np.int32)], {}),
        ([*QKV, None, (normal(BATCH, TOKENS, TOKENS) > -1).astype(np.int32)], {"mask_filter_value": -3.0}),
        ([*(x[:, :1] for x in QKV), None, None, None, *PASTS], {"unidirectional": 1, "outputs": WITH_PRESENT}),
    ],
    ids=["cross", "keys by head", "lengths", "3-D mask", "one new token"],
)
def test_other_layouts_equal_onnxruntime(device, inputs, options):
    model, feeds = attention(inputs, **options)
    assert_matches(run_twice(model, feeds, device), onnxruntime_outputs(model, feeds), **CLOSE)


def test_packed_inputs_equal_separate_ones(device):
    expected = onnxruntime_outputs(*attention(QKV))
    by_head = [x.reshape(BATCH, TOKENS, HEADS, SIZE) for x in QKV]
    assert_matches(run_twice(*attention([np.stack(by_head, axis=3)]), device), expected, **CLOSE)
    assert_matches(run_twice(*attention([QKV[0], np.stack(by_head[1:], axis=3)]), device), expected, **CLOSE)


def test_float16_rounds_once(device):
    halves = [x.astype(np.float16) for x in QKV]
    (expected,) = onnxruntime_outputs(*attention([x.astype(np.float32) for x in halves]))
    assert_matches(run_twice(*attention(halves), device), [expected.astype(np.float16)], rtol=1e-3, atol=1e-4)


def test_a_shared_buffer_declines_and_reads_its_length_on_every_run(device):
    buffers = [normal(BATCH, HEADS, 9, SIZE, seed=seed) for seed in range(2)]
    inputs = [*QKV, None, None, None, *buffers, np.array([0], np.int32)]
    model, feeds = attention(inputs, outputs=WITH_PRESENT, unidirectional=1)
    session = Session(model, device)
    for used in (1, 4):
        y, keys, _ = session.run(None, {**feeds, "x8": np.array([used], np.int32)})
        plain = attention([*inputs[:6], *(b[:, :, :used] for b in buffers)], outputs=WITH_PRESENT, unidirectional=1)
        assert_matches([y, keys[:, :, : used + TOKENS]], onnxruntime_outputs(*plain)[:2], **CLOSE)
    with pytest.raises(ValueError, match="5 past and 5 new tokens do not fit"):
        session.run(None, {**feeds, "x8": np.array([5], np.int32)})
    with pytest.raises(CaptureRejected, match="run-time value of 'x8'"):
        Session(model, device, "require").run(None, feeds)


def test_capture_resumes_after_a_run_time_length():
    model = parse("""g (float[1, 1, 4] x, float[1, 2, 8, 2] past, int32[1] used) => (float[1, 1, 4] z) {
        y = com.microsoft.MultiHeadAttention <num_heads = 2> (x, x, x, "", "", "", past, past, used)
        z = Relu (y) }""")
    assert segments_line(Session(model, "cpu")) == "1 graph, 1 eager"


def test_declines_until_it_is_warm():
    (node,) = place(load(attention(QKV)[0])).nodes
    kernel = MultiHeadAttention(node, [Operand(x.shape, x.dtype) for x in QKV])
    assert "cold" in kernel.capture_support().reason
    kernel.warm_up()
    assert kernel.capture_support().is_supported


def test_refuses_what_it_cannot_do():
    with pytest.raises(ModelError, match="come together"):
        Session(attention([*QKV, None, None, None, PASTS[0]])[0], "cpu")
    with pytest.raises(ValueError, match="a multiple of 5"):
        run_twice(*attention(QKV, num_heads=5), "cpu")
    with pytest.raises(ValueError, match=r"key_padding_mask has shape \[2, 4\]"):
        run_twice(*attention([*QKV, None, padding_mask(4)]), "cpu")
