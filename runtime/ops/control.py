"""The test at the head of an If. The planner lays out the branches."""

from __future__ import annotations

from collections.abc import Sequence

from runtime.ops.arrays import Shape
from runtime.ops.base import Operands, ParametricOperator


class Condition(ParametricOperator):
    """It has no outputs. Once they have been inferred, `holds` says which branch to take."""

    parameters = (0,)

    def _bind(self, inputs: Operands) -> Sequence[Shape]:
        self.holds = bool(inputs.number(0))
        return []
