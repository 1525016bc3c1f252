"""The catalogue's traits, which the replay rules rest on, confirmed by replaying a graph."""

import contextlib
import importlib
import warnings

import pytest

from audit import catalogue

pytestmark = pytest.mark.gpu


def having(*traits, prefixes=("torch.", "cupy.")):
    found = catalogue.load().traits.items()
    return sorted(name for name, own in found if own.intersection(traits) and name.startswith(prefixes))


def member(name):
    module, _, rest = name.partition(".")
    value = importlib.import_module(module)
    for part in rest.split("."):
        value = getattr(value, part, None)
    return value


def new_array(name):
    library = importlib.import_module(name.partition(".")[0])
    return library.ones((2, 2), device="cuda") if name.startswith("torch") else library.ones((2, 2), "float32")


def call(name, array):
    """With the first arguments that it takes. None if it is not a member of this library, or takes none of them."""
    function, other = member(name), new_array(name) * 5
    if function is not None and not callable(function):
        with contextlib.suppress(RuntimeError):
            return getattr(array, name.rpartition(".")[2])
    candidates = [(), (0,), (1,), (0, 1), (0, 0, 1), (0, 1, 1), ((2, 2),), ((1, 0),), (other,), ((2, 2), 5.0)]
    for arguments in [*candidates, (0, (1, 2)), ((2, 2), (2, 1)), (array.dtype,)] if callable(function) else ():
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            result = function(array, *arguments)
            result = result[0] if isinstance(result, tuple | list) else result
            if 0 not in result.shape:
                return result
    return None


def replay(name, work):
    if name.startswith("torch"):
        import torch

        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        graph.replay()
        return torch.cuda.synchronize()
    import cupy

    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        work()
        stream.end_capture().launch(stream)
        return stream.synchronize()


def follows_its_source(name):
    """Whether a replay that writes the source changes what the call gave. None if there is no such array."""
    source = new_array(name)
    source += 0
    result = call(name, source)
    is_on_device = type(result) is type(source) and getattr(result, "is_cuda", True)
    if not is_on_device or (name.endswith("imag") and not result.any()):
        return None
    before = result.tolist()
    replay(name, lambda: source.__iadd__(1))
    return result.tolist() != before, result.dtype == source.dtype


def outcomes(*traits):
    return {name: found for name in having(*traits) if (found := follows_its_source(name)) is not None}


def test_a_view_follows_its_source():
    found = outcomes("view")
    assert len(found) > 70
    assert [name for name, (follows, _) in found.items() if not follows] == []


def test_a_view_with_an_offset_is_a_view():
    assert set(having("offsets", "permutes", "packs")) <= set(having("view"))


@pytest.mark.parametrize("name", ["chunk", "split", "tensor_split"])
def test_a_later_piece_starts_elsewhere(name):
    import torch

    assert f"torch.Tensor.{name}" in having("offsets")
    whole = torch.zeros(4, device="cuda")
    assert [piece.data_ptr() == whole.data_ptr() for piece in getattr(whole, name)(2)] == [True, False]


@pytest.mark.parametrize("name", ["torch.Tensor.contiguous", "cupy.ascontiguousarray"])
def test_packing_copies_a_view_whose_axes_are_reordered(name):
    assert name in having("packs")
    source = new_array(name)
    source += 0
    packed = member(name)(source.T)
    replay(name, lambda: source.__iadd__(1))
    assert packed.tolist() == [[1, 1], [1, 1]]


def test_a_copy_or_a_filled_array_does_not():
    found = outcomes("copies", "fills")
    assert len(found) > 12
    assert [name for name, (follows, _) in found.items() if follows] == []


def test_a_conversion_follows_its_source_only_if_it_changes_nothing():
    found = outcomes("converts")
    assert {follows for follows, _ in found.values()} == {True, False}
    assert [name for name, (follows, is_same_type) in found.items() if follows != is_same_type] == []


@pytest.mark.parametrize("name", ["resize_", "resize_as_", "set_"])
def test_a_tensor_whose_storage_is_replaced_leaves_the_graph(name):
    import torch

    assert f"torch.Tensor.{name}" in having("replaces-storage")
    tensor, larger = torch.zeros(2, device="cuda"), torch.zeros(4096, device="cuda")
    recorded = tensor.data_ptr()
    getattr(tensor, name)(larger.shape if name == "resize_" else larger)
    assert tensor.data_ptr() != recorded


@pytest.mark.parametrize("name", having("unary", "takes-out", prefixes=("cupy.",)))
def test_a_replay_writes_the_array_that_follows_the_operands(name):
    import cupy

    operands = [cupy.full(2, 3, "int32")] * (1 if name in having("unary") else 2)
    expected = member(name)(*operands)
    output = expected.copy()
    member(name)(*operands, output)
    output[:] = expected == 0
    replay(name, lambda: member(name)(*operands, output))
    assert output.tolist() == expected.tolist()


def test_a_replay_writes_the_output_of_an_image_filter():
    import cupy
    from cupyx.scipy import ndimage

    assert having("takes-output", prefixes=("cupyx.",)) == ["cupyx.scipy.ndimage.*"]
    image, output = cupy.arange(4, dtype="float32"), cupy.zeros(4, "float32")
    ndimage.maximum_filter(image, size=3, output=output)
    output.fill(0)
    replay("cupy", lambda: ndimage.maximum_filter(image, size=3, output=output))
    assert output.tolist() == [1, 2, 3, 3]


@pytest.mark.parametrize("name", having("updates", prefixes=("cupy.", "cupyx.")))
def test_an_update_changes_its_first_argument(name):
    import cupy

    array, index, mask = cupy.array([[4, 3], [2, 1]], "float32"), cupy.array([0]), cupy.eye(2, dtype=bool)
    value = cupy.array([0 if "minimum" in name else 9], "float32")
    given = {"sort": (), "fill_diagonal": (9,), "place": (mask, value), "putmask": (mask, value)}
    member(name)(array, *given.get(name.rpartition(".")[2], (index, value)))
    assert array.tolist() != [[4, 3], [2, 1]]


@pytest.mark.parametrize("name", having("averages"))
def test_padding_changes_an_average(name):
    padded = new_array(name).reshape(4)
    padded[1], padded[2:] = 5, 0
    assert float(member(name)(padded)) != float(member(name)(padded[:2]))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_only_a_draw_on_the_gpu_is_made_again_by_a_replay(device):
    import torch

    assert "torch.rand" in having("draws")
    total, graph, seen = torch.zeros((), device="cuda"), torch.cuda.CUDAGraph(), set()
    with torch.cuda.graph(graph):
        total.zero_().add_(torch.rand((), device=device))
    for _ in range(3):
        graph.replay()
        seen.add(total.item())
    assert len(seen) == (3 if device == "cuda" else 1)


@pytest.mark.parametrize("upper", [1, 2])
def test_a_draw_between_equal_bounds_is_the_same_at_each_replay(upper):
    import torch

    assert "torch.Tensor.uniform_" in having("draws-between")
    value, graph, seen = torch.zeros((), device="cuda"), torch.cuda.CUDAGraph(), set()
    with torch.cuda.graph(graph):
        value.uniform_(1, upper)
    for _ in range(3):
        graph.replay()
        seen.add(value.item())
    assert len(seen) == (1 if upper == 1 else 3)


@pytest.mark.parametrize("is_tensor", [False, True])
def test_a_scheduler_reaches_a_graph_only_through_a_rate_on_the_gpu(is_tensor):
    import torch

    weight = torch.nn.Parameter(torch.zeros(1, device="cuda"))
    weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.SGD([weight], lr=torch.ones((), device="cuda") if is_tensor else 1.0, fused=True)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.5)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        optimizer.step()
    scheduler.step()
    graph.replay()
    assert weight.item() == (-0.5 if is_tensor else -1.0)
