"""If, which exporters emit for `squeeze`, for `batched_nms` and for scripted branches."""

import numpy as np
import pytest

from runtime import CaptureRejected, ModelError, Session
from tests.runtime.onnx_models.models import normal, parse, segments_line
from tests.runtime.oracle import assert_matches

X = normal(4)


def branching(condition, then, otherwise):
    """Each branch writes `r`."""
    return (
        f"If ({condition}) <then_branch = t () => (float r) {{ {then} }}, "
        f"else_branch = e () => (float r) {{ {otherwise} }}>"
    )


def test_a_condition_on_a_shape_folds_for_each_shape(device):
    choice = branching("is_one", "r = Squeeze (x, zero)", "r = Identity (x)")
    model = parse(f"""g (float[n, 4] x) => (float[?] y) <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
        n = Shape <end = 1> (x) is_one = Equal (n, one) z = {choice} y = Neg (z) }}""")
    session = Session(model, device, "require")
    for rows, shape in [(1, (4,)), (3, (3, 4))] * 2:
        assert_matches(session.run(None, {"x": normal(rows, 4)}), [-normal(rows, 4).reshape(shape)])


def test_only_the_branch_that_is_taken_runs_or_fails(device):
    choice = branching("found", "r = Gather (kept, zero)", "r = Gather (x, nine)")
    model = parse(f"""g (float[n] x) => (float y) <float half = {{0.5}}, int64 zero = {{0}}, int64 nine = {{9}}> {{
        large = Greater (x, half) kept = Compress (x, large) n = Size (kept) found = Greater (n, zero)
        [choose] y = {choice} }}""")
    session = Session(model, device)
    for _ in range(2):
        assert_matches(session.run(None, {"x": np.float32([0, 3, 2])}), [np.float32(3)])
        assert_matches(session.run(None, {"x": -np.arange(10, dtype=np.float32)}), [np.float32(-9)])
        with pytest.raises(IndexError, match=r"'choose' \(If\): index 9"):
            session.run(None, {"x": np.float32([0, 0, 0])})


def test_nested_branches_with_constants_of_their_own(device):
    inner = branching("b", "r = Mul (x, k)", "r = Constant <value_floats = [7.0]> ()").replace(" r", " q")
    model = parse(f"""g (float[4] x, bool a, bool b) => (float[?] y) {{
        y = If (a) <then_branch = t () => (float r) <float k = {{2}}> {{ r = {inner} }},
                    else_branch = e () => (float r) <float k = {{3}}> {{ r = Mul (x, k) }}> }}""")
    session = Session(model, device)
    for a, b, expected in [(True, True, 2 * X), (False, True, 3 * X), (True, False, np.float32([7]))] * 2:
        assert_matches(session.run(None, {"x": X, "a": a, "b": b}), [expected])
    with pytest.raises(CaptureRejected, match=r"0: the host must read the run-time value of 'a'"):
        Session(model, device, "require").run(None, {"x": X, "a": True, "b": True})


def test_a_branch_may_return_outer_values_or_one_value_twice(device):
    model = parse("""g (float[4] x, bool c) => (float[4] y) {
        a = Neg (x) b = Add (x, x)
        p, q = If (c) <then_branch = t () => (float b, float a) {},
                       else_branch = e () => (float r, float r) { r = Abs (x) }>
        y = Sub (p, q) }""")
    session = Session(model, device)
    for c, expected in [(True, 2 * X + X), (False, 0 * X)] * 2:
        assert_matches(session.run(None, {"x": X, "c": c}), [expected])
    assert segments_line(session) == "2 graphs, 1 eager"


def test_a_branch_in_a_function_sees_its_inputs_and_attributes(device):
    choice = branching("flag", "x = Neg (value) r = Add (x, value)", "r = LeakyRelu <alpha: float = @slope> (value)")
    model = parse(f"""g (float[4] x, bool c) => (float[4] y) {{ y = local.Choose <slope = 0.5> (x, c) }}
        <domain: "local", opset_import: ["" : 20]> Choose <slope> (value, flag) => (out) {{ out = {choice} }}""")
    session = Session(model, device)
    assert_matches(session.run(None, {"x": X, "c": True}), [0 * X])
    assert_matches(session.run(None, {"x": X, "c": False}), [np.where(X < 0, X / 2, X)])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (branching("c", "r = Neg (x)", "r = Det (x)"), "made of 'Det', where no kernel implements"),
        (branching("c", "r = Neg (x)", "r = Not (c)"), "different or unsupported types"),
        (branching("x", "r = Neg (x)", "r = Neg (x)"), "condition is not a tensor"),
        (branching("c", "r = Neg (x)", "r = Neg (nowhere)"), "reads 'nowhere', which nothing produces"),
        ("If (c)", "two branches"),
    ],
)
def test_a_malformed_if_says_what_is_wrong(node, message):
    with pytest.raises(ModelError, match=message):
        Session(parse(f"g (float[4] x, bool c) => (float[4] y) {{ y = {node} }}"), "cpu")
