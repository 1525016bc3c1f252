"""ONNX's own node tests, sorted into those that must pass and those that are excluded for a reason."""

import functools
import re
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

from runtime.graph import functions
from runtime.ops import OPERATORS

#: Operators with no kernel of their own, whose definitions in ONNX use only operators that have one.
DEFINED = {
    "AffineGrid",
    "Attention",
    "CastLike",
    "CenterCropPad",
    "Compress",
    "Constant",
    "FlexAttention",
    "GeGLU",
    "GroupedMatMul",
    "NegativeLogLikelihoodLoss",
    "Pack",
    "RotaryEmbedding",
    "SoftmaxCrossEntropyLoss",
    "SwiGLU",
    "Unpack",
}
#: By a pattern of their names. These are refused at load with a message that matches the second entry.
DECLINED = {
    r"test_training_dropout.*": "training mode is not supported",
    r"test_scatter.*_mean.*": "reduction 'mean' is not supported",
    r"test_unique_bfloat16.*": "unsupported type",
}
EXCLUDED = {
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": (
        "the expanded graph takes Log of a sum that has rounded to 1, so it can't give what it expects"
    ),
}
#: These must give what onnxruntime gives.
DISPUTED = {
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts what hangs over the end as padding, which neither onnxruntime nor PyTorch does"
    ),
}
if onnx.__version__.startswith("1.23."):
    DISPUTED[r"test_resize_downsample_scales_.*_align_corners"] = "it misses the last corner, which onnx 1.24 mends"
#: An absolute tolerance in place of the case's own, and why.
LOOSER = {
    r"test_dft.*": (1e-6, "it expects NumPy's float32 rounding error where the exact value is 0"),
    r"test_attention_.*fp16.*": (1e-3, "it allows one float16 ulp, after several operators that each round"),
    r"test_attention_.*bf16.*": (8e-3, "it allows less than one bfloat16 ulp, where ONNX's own runner allows two"),
}
_TAKEN_TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bhiqBHIQefd"}
_TAKEN_TYPES.add(onnx.TensorProto.BFLOAT16)


@functools.cache
def all_cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


@functools.cache
def claimed_cases():
    """Every case that is made of claimed operators."""
    return [case for case in all_cases() if _is_claimed(case.model.graph)]


def _is_claimed(graph):
    return all(
        (node.op_type in DEFINED or (not node.domain and node.op_type in OPERATORS))
        and all(map(_is_claimed, functions.subgraphs(node)))
        for node in graph.node
    )


def matching(table, case):
    return next((entry for pattern, entry in table.items() if re.fullmatch(pattern, case.name)), None)


def expected_refusal(case):
    graph = case.model.graph
    if any(port.type.tensor_type.elem_type not in _TAKEN_TYPES for port in [*graph.input, *graph.output]):
        return "unsupported type"
    return matching(DECLINED, case)


def runnable_cases():
    return [case for case in claimed_cases() if not expected_refusal(case) and not matching(EXCLUDED | DISPUTED, case)]


def arrays(values):
    return [numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else np.asarray(each) for each in values]


def feeds_of(case):
    return dict(zip([port.name for port in case.model.graph.input], arrays(case.data_sets[0][0]), strict=True))


def tolerance(case):
    looser = matching(LOOSER, case)
    return {"rtol": case.rtol, "atol": case.atol if looser is None else looser[0]}
