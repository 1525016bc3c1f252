"""The shapes that a trace gives to results. Branches on a size are decided by them, so a GPU confirms each."""

import pytest

from tests.audit.specs import spec as specs

SETUP = """\
import torch
from torch import nn
from torch.nn import functional as F

image = torch.ones(2, 3, 17, 12, device="cuda")
rows = torch.ones(2, 5, 4, device="cuda")
index = torch.zeros(2, 3, 4, dtype=torch.long, device="cuda")
kernel = torch.ones(6, 3, 3, 5, device="cuda")
"""
SHAPES = {
    "F.conv2d(image, kernel)": (2, 6, 15, 8),
    "F.conv2d(image, kernel, None, 2, (1, 0), 2)": (2, 6, 8, 2),
    "F.conv2d(image, kernel, padding='same')": (2, 6, 17, 12),
    "F.conv2d(image[0], kernel, padding='valid')": (6, 15, 8),
    "F.avg_pool2d(image, 2)": (2, 3, 8, 6),
    "F.avg_pool2d(image, 2, 2, 1, True)": (2, 3, 9, 7),
    "F.max_pool2d(image, (3, 2), stride=1, dilation=2)": (2, 3, 13, 10),
    "F.max_pool1d(rows, 3, ceil_mode=True)": (2, 5, 2),
    "F.adaptive_avg_pool2d(image, (None, 1))": (2, 3, 17, 1),
    "F.interpolate(image, size=8)": (2, 3, 8, 8),
    "F.interpolate(image, rows.shape[-2:])": (2, 3, 5, 4),
    "F.interpolate(image, scale_factor=(0.5, 2.0))": (2, 3, 8, 24),
    "F.pad(image, (1, 2))": (2, 3, 17, 15),
    "nn.ConvTranspose2d(3, 4, 3, 2, 1, 1).cuda()(image)": (2, 4, 34, 24),
    "nn.Conv2d(3, 4, 3, padding='same').cuda()(image)": (2, 4, 17, 12),
    "nn.ZeroPad2d((1, 0, 2, 0))(image)": (2, 3, 19, 13),
    "nn.ReflectionPad1d(1)(rows)": (2, 5, 6),
    "torch.einsum('bik,bjk->bij', rows, rows[:, :3])": (2, 5, 3),
    "torch.einsum('...i, ...j -> ...ji', rows, rows[..., :2])": (2, 5, 2, 4),
    "torch.cdist(rows, rows[:1, :3])": (2, 5, 3),
    "rows.gather(1, index)": (2, 3, 4),
    "image.movedim(1, -1)": (2, 17, 12, 3),
    "torch.meshgrid(rows[0, 0], rows[0, :, 0], indexing='ij')[0]": (4, 5),
    "torch.meshgrid([rows[0, 0], rows[0, :, 0]], indexing='xy')[1]": (5, 4),
    "rows.new_full([2, 7], 0)": (2, 7),
    "rows.reshape(-1, 2).t()": (2, 20),
    "torch.cat([rows, rows[:, 1:]], 1).flatten(1)": (2, 36),
    "image.chunk(2, dim=2)[1].mean((0, 1), keepdim=True)": (1, 1, 8, 12),
}


def test_a_trace_knows_each_shape(tmp_path):
    """A read stands behind each test, and is found only if the shape is wrong or unknown. The last one is wrong."""
    cases = [*SHAPES.items(), ("rows", (2, 5))]
    tests = [f"    if tuple({expression}.shape) != {shape}: rows.sum().item()" for expression, shape in cases]
    lines = [*SETUP.splitlines(), "with torch.cuda.graph(torch.cuda.CUDAGraph()):", *tests]
    outcome = specs.run(specs.Spec(tmp_path, files={"main.py": tuple(map(specs.Line, lines))}), tmp_path)
    assert [lines[each["line"] - 1] for each in outcome.findings if each["api"].endswith("item")] == tests[-1:]


@pytest.mark.gpu
@pytest.mark.parametrize(("expression", "shape"), SHAPES.items())
def test_pytorch_gives_each_shape(expression, shape):
    names = {}
    exec(SETUP, names)
    assert eval(expression, names).shape == shape
