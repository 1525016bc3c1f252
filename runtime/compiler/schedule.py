"""Puts the launches of a segment in order, and chooses the layout of each tensor that is stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from runtime.compiler import affine, attention, build, loops, tensors
from runtime.compiler.emit import Emitter
from runtime.compiler.fusion import LONGEST_IN_THREAD, Fuser, Fusion
from runtime.compiler.index import Index, dot
from runtime.compiler.launches import VECTOR_BYTES, Choice, Launch, View, dense_strides
from runtime.compiler.tensors import Computed, Constant, Reduce, Reindex, Scalar, Stored, Tensor
from runtime.ops.arrays import Shape

Order = tuple[int, ...]

#: Past these, a formula is stored, so that no kernel takes long to compile or has too many parameters.
_DEEPEST_FORMULA = 48
_MOST_OPERANDS = 200


class Scheduler:
    def __init__(self, roots: Sequence[Tensor], allows_tf32: bool) -> None:
        self.launches: list[Launch | Choice] = []
        self._allows_tf32 = allows_tf32
        ordered = tensors.in_order(roots)
        users = self._users = tensors.users_of(ordered, roots)
        self._views: dict[Tensor, View] = {}
        self._copies: dict[tuple[Tensor, Order], View] = {}
        self._orders: dict[Tensor, Order | None] = {}
        self._fuser = Fuser({tensor: position for position, tensor in enumerate(ordered)}, users, self._views)
        shared: set[Tensor] = set()
        for tensor in reversed(ordered):
            if len(users[tensor]) > 1 or any(isinstance(user, Reindex) and user in shared for user in users[tensor]):
                shared.add(tensor)
        self._shared = {each for each in shared if isinstance(each, (tensors.Map, Reduce)) and not each.needs_scores}

        #: The depth of each formula, and its number of operands.
        self._sizes: dict[Tensor, tuple[int, int]] = {}
        for tensor in ordered:
            is_large = self._measure(tensor)
            if isinstance(tensor, Computed):
                self._compute(tensor)
            elif is_large and isinstance(tensor, (tensors.Map, tensors.Concat)) and not tensor.needs_scores:
                # What has to be stored in any case may leave it small.
                self._cleared(tensor)
                if [self._measure(each) for each in tensors.in_order([tensor], self._views)][-1]:
                    self._store(tensor)

    def dense(self, tensor: Tensor, may_share: Callable[[View], bool] = lambda view: True) -> View:
        """In C order, and aligned as a new array is. `may_share` says whether a view that exists will do."""
        if not tensor.size:
            return View.dense(tensor.dtype, tensor.shape)

        def accepts(view: View) -> bool:
            return view.is_dense() and view.layout.alignment == VECTOR_BYTES and may_share(view)

        return self._operand(tensor, tuple(range(len(tensor.shape))), accepts).reshaped(tensor.shape)

    def _measure(self, tensor: Tensor) -> bool:
        """Whether its formula is too large. Its inputs must have been measured."""
        below = [self._sizes[each] for each in set(tensor.inputs) if each not in self._views]
        depth, operands = self._sizes[tensor] = 1 + max((n for n, _ in below), default=0), 1 + sum(n for _, n in below)
        return depth > _DEEPEST_FORMULA or operands > _MOST_OPERANDS

    def _operand(self, tensor: Tensor, order: Order, accepts: Callable[[View], bool]) -> View:
        """A view that `accepts` takes, as it does a dense one in `order`."""
        is_formula = tensor not in self._views and not isinstance(tensor, (Constant, Scalar, Stored))
        fusion = self._cleared(tensor) if is_formula else Fusion()
        view = build.strided_view(tensor, self._views)
        if view is None and is_formula:
            view = self._generate(tensor, fusion, order)
        if view is not None and accepts(view):
            return view
        if (tensor, order) not in self._copies:
            copy = self._copies[tensor, order] = View.dense(tensor.dtype, tensor.shape, order)
            self.launches.append(loops.pointwise(Emitter(self._views), {tensor: copy}, order))
        return self._copies[tensor, order]

    def _cleared(self, root: Tensor) -> Fusion:
        """Stores what the kernel for `root` can't compute on the way."""
        while (fusion := self._fuser.fusion(root)).needs:
            for tensor in reversed(fusion.needs):
                if tensor not in self._views:
                    self._store(tensor)
        return fusion

    def _store(self, tensor: Tensor) -> None:
        fusion = self._cleared(tensor)
        self._generate(tensor, fusion, self._order_of(tensor) or tuple(range(len(tensor.shape))))

    def _generate(self, root: Tensor, fusion: Fusion, order: Order) -> View:
        order = tuple(range(len(root.shape))) if fusion.reductions else order
        stores = {each: View.dense(each.dtype, each.shape, order) for each in [root, *fusion.by_products]}
        emitter = Emitter(self._views, self._shared)
        if fusion.reductions:
            launch = loops.by_row(emitter, stores, fusion.reductions)
        elif isinstance(root, Reduce) and root.count > LONGEST_IN_THREAD:
            launch = loops.reduction(emitter, root, stores[root], self._order_of(root.inputs[0]) or order)
        else:
            launch = loops.pointwise(emitter, stores, order, fusion.slides)
        self.launches.append(launch)
        self._views.update(stores)
        return stores[root]

    def _order_of(self, tensor: Tensor) -> Order | None:
        """The order of its axes in which its inputs are read best. `None` if it is all the same."""
        if tensor in self._views:
            return _by_stride(self._views[tensor].strides)
        if tensor not in self._orders:
            self._orders[tensor] = self._inherited_order(tensor)
        return self._orders[tensor]

    def _inherited_order(self, tensor: Tensor) -> Order | None:
        if isinstance(tensor, Stored):
            return _by_stride(tensor.view.strides)
        if isinstance(tensor, Reindex):
            source, order = tensor.inputs[0], self._order_of(tensor.inputs[0])
            if order is None or isinstance(tensor, tensors.Broadcast):
                return None
            rank, strides = len(tensor.shape), dense_strides(source.shape, order)
            steps = [
                tuple(Index((), int(i == axis and tensor.shape[i] > 1)) for i in range(rank))
                for axis in range(rank + 1)
            ]
            *moved, origin = (dot(tensor.source(step), strides).constant for step in steps)
            return _by_stride(tuple(abs(each - origin) for each in moved))
        sources = tensor.inputs[:1] if isinstance(tensor, tensors.Gather) else tensor.inputs
        same_rank = sorted(
            (each for each in sources if len(each.shape) == len(tensor.shape)), key=lambda each: -each.size
        )
        return next(filter(None, map(self._order_of, same_rank)), None)

    def _compute(self, tensor: Computed) -> None:
        launch: Launch | Choice
        match tensor:
            case tensors.Result():
                self._views[tensor] = tensor.view
                return
            case tensors.Call():
                inputs: list[View | NDArray[Any] | None]
                inputs = [self.dense(tensor.inputs[slot]) if isinstance(slot, int) else slot for slot in tensor.slots]
                launch, out = Launch(tensor.kernel, inputs, tensor.results, tensor.label), View.dense(tensor.dtype, ())
            case tensors.Linear():
                x = tensor.inputs[0]
                launch, out = affine.linear(tensor, self._matrices(x, (1, x.size // x.shape[-1], x.shape[-1])))
            case tensors.MatMul():
                batch, out = math.prod(tensor.shape[:-2]), View.dense(tensor.dtype, tensor.shape)
                a, b = (self._matrices(each, (batch, *each.shape[-2:])) for each in tensor.inputs)
                launch = affine.product(a, b, out.reshaped((batch, *tensor.shape[-2:])))
            case tensors.Convolve():
                convolver = self._convolver(tensor)
                launch, out = convolver.choice(), convolver.out
            case tensors.Attention():
                self._cleared(tensor)
                # If it is transposed next, that is to put the heads of each token side by side.
                is_turned = len(tensor.shape) == 4 and any(type(user) is Reindex for user in self._users[tensor])
                out = View.dense(tensor.dtype, tensor.shape, (0, 2, 1, 3) if is_turned else None)
                launch = attention.launch(
                    tensor, Emitter(self._views, self._shared), self._views, out, self._allows_tf32
                )
        self.launches.append(launch)
        self._views[tensor] = out

    def _matrices(self, tensor: Tensor, shape: Shape) -> View:
        view = self._operand(tensor, tuple(range(len(tensor.shape))), lambda view: bool(affine.matrices(view, shape)))
        stack = affine.matrices(view, shape)
        assert stack is not None
        return stack

    def _convolver(self, tensor: tensors.Convolve) -> affine.Convolver:
        order = affine.channels_last(len(tensor.shape))
        x, *others = tensor.inputs
        residuals = [
            self._operand(each, order, lambda view: view.is_dense(order) and view.layout.alignment == VECTOR_BYTES)
            for each in others
        ]
        return affine.Convolver(tensor, self._operand(x, order, lambda view: True), next(iter(residuals), None))


def _by_stride(strides: Shape) -> Order:
    """An axis that has no stride counts as the outermost."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -(abs(strides[axis]) or math.inf)))
