"""The project's transforms, as a library's distribution calls them."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import aged, join_all
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import UNPLACED, Array, Instance, Value, options, plain
from audit.analysis.domain.wrappers import Transformed, wrap
from audit.analysis.engine.calling import library_calls, methods, unknown_calls
from audit.analysis.engine.lookup import attributes
from audit.analysis.inference import classes
from audit.analysis.state.frame import Frame
from audit.catalogue import Row
from audit.source import tree


def hold(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    parts = [each for value in arguments.values() for each in leaves(plain(value))]
    own = [aged(each) for each in parts if type(each) is Instance]
    own += [each.transforms for each in parts if type(each) is Transformed]
    result = library_calls.result_of(row, arguments)
    return wrap(Transformed, result, transforms=join_all(own)) if own else result


def call_method(frame: Frame, holder: Transformed, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    index, tensor = frame.session.index, Array("torch", UNPLACED, "float")
    reached = [each for each in index.words("transform_method") if index.is_word(f"reaches_{each.lstrip('_')}", name)]
    for transform in options(holder.transforms):
        for method in reached:
            if type(transform) is Instance and classes.defines(transform.cls, method):
                callee = attributes.attribute(frame, transform, method, node)
                operands = given(tensor) if method.startswith("_") else given(tensor, tensor)
                unknown_calls.call_aside(frame, callee, operands, node)
    return methods.call_method(frame, holder.inner, name, arguments, node)
