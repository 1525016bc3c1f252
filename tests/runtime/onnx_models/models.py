"""Small models for tests, and the oracles that they are compared with."""

from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

from runtime import Session

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "onnx"


def parse(graph, opset=20):
    """A model from a graph in ONNX's text syntax."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>\n{graph}")


def one_node(op_type, inputs, *, constant=(), outputs=("y",), opset=20, domain="", **attributes):
    """A model of one node, and its feeds. `inputs` has `None` in omitted slots, and `constant` lists slots."""
    names = ["" if array is None else f"x{slot}" for slot, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    stored = [numpy_helper.from_array(arrays.pop(names[slot]), names[slot]) for slot in constant if names[slot]]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]
    node = helper.make_node(op_type, names, outputs, domain=domain, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], op_type, declared, results, stored)
    return helper.make_model(graph, opset_imports=imports, ir_version=10), arrays


def run_twice(model, feeds, device):
    """The outputs of a second run, which on a GPU is a replay. The first is on other values, where that is safe."""
    session = Session(model, device)
    session.run(None, {name: feed * feed.dtype.type(0.5) if _is_data(feed) else feed for name, feed in feeds.items()})
    return session.run(None, feeds)


def _is_data(feed):
    return feed.dtype.kind == "f" and feed.size > 1


def onnxruntime_session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = str(model) if isinstance(model, (str, Path)) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def onnxruntime_outputs(model, feeds):
    return onnxruntime_session(model).run(None, feeds)


def reference_outputs(model, feeds):
    from onnx.reference import ReferenceEvaluator  # Slow to import, and the tests' own processes have no use for it.

    with np.errstate(all="ignore"):
        return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, feeds)]


def normal(*shape, dtype=np.float32, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).normal(size=shape), dtype)


def segments_line(session, shapes=None):
    return next(line for line in session.explain(shapes).splitlines() if line.startswith("segments: "))[10:]
