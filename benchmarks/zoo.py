"""Real architectures with random weights, and their export to ONNX. Nothing is downloaded."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Feeds = dict[str, Tensor]


class Entry(NamedTuple):
    build: Callable[[], nn.Module]
    #: Takes the batch size.
    feeds: Callable[[int], Feeds]
    large_batch: int


class Positional(nn.Module):
    """A `transformers` model with positional inputs and a tuple of outputs."""

    def __init__(self, model: nn.Module, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(results[name] for name in self.outputs)


def transformer(name: str, inputs: str, outputs: str, part: str = "", **options: Any) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        import transformers

        model_class = getattr(transformers, name)
        model = model_class(model_class.config_class(use_cache=False, **options))
        return Positional(model.get_submodule(part), tuple(inputs.split()), tuple(outputs.split()))

    return build


def classifier(name: str, **options: Any) -> Callable[[], nn.Module]:
    def build() -> nn.Module:
        import torchvision

        return torchvision.models.get_model(name, **options)

    return build


def tokens(length: int, masked: bool) -> Callable[[int], Feeds]:
    def feeds(batch: int) -> Feeds:
        ids = torch.randint(3, 30_000, (batch, length))
        mask = torch.arange(length) < torch.randint(length // 2, length, (batch, 1))
        return {"input_ids": ids, "attention_mask": mask.long()} if masked else {"input_ids": ids}

    return feeds


def signal(name: str, *shape: int) -> Callable[[int], Feeds]:
    return lambda batch: {name: torch.randn(batch, *shape)}


def conv_block(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class SplitStage(nn.Module):
    """Half of the channels go through residual blocks, and every intermediate result is joined."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.leave = conv_block(inputs, outputs), conv_block((2 + depth) * half, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_block(half, half, 3), conv_block(half, half, 3)) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            parts.append(parts[-1] + block(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class DetectorNetwork(nn.Module):
    """YOLO-style, at the nano size: 640 x 640 pixels in, and the corners and 80 scores of 8,400 boxes out."""

    def __init__(self) -> None:
        super().__init__()

        def down(width: int, depth: int) -> nn.Module:
            return nn.Sequential(conv_block(width // 2, width, 3, 2), SplitStage(width, width, depth))

        def head(inputs: int, width: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                conv_block(inputs, width, 3), conv_block(width, width, 3), nn.Conv2d(width, outputs, 1)
            )

        self.fine = nn.Sequential(conv_block(3, 16, 3, 2), down(32, 1), down(64, 2))
        self.middle, self.coarse = down(128, 2), nn.Sequential(down(256, 1), conv_block(256, 128))
        self.pool, self.pooled = nn.MaxPool2d(5, 1, 2), conv_block(512, 256)
        self.up = nn.Upsample(scale_factor=2)
        self.top_down = nn.ModuleList([SplitStage(384, 128, 1), SplitStage(192, 64, 1)])
        self.shrink = nn.ModuleList([conv_block(64, 64, 3, 2), conv_block(128, 128, 3, 2)])
        self.bottom_up = nn.ModuleList([SplitStage(192, 128, 1), SplitStage(384, 256, 1)])
        self.sides = nn.ModuleList(head(width, 64, 64) for width in (64, 128, 256))
        self.classes = nn.ModuleList(head(width, 80, 80) for width in (64, 128, 256))
        cells = [(stride, torch.arange(640 // stride) + 0.5) for stride in (8, 16, 32)]
        self.centers = nn.Buffer(torch.cat([torch.cartesian_prod(at, at).flip(1) for _, at in cells]).T.contiguous())
        self.strides = nn.Buffer(torch.cat([torch.full((len(at) ** 2,), float(stride)) for stride, at in cells]))
        self.bins = nn.Buffer(torch.arange(16.0).view(16, 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(image)
        middle = self.middle(fine)
        pyramid = [self.coarse(middle)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        coarse = self.pooled(torch.cat(pyramid, 1))
        middle = self.top_down[0](torch.cat([self.up(coarse), middle], 1))
        fine = self.top_down[1](torch.cat([self.up(middle), fine], 1))
        middle = self.bottom_up[0](torch.cat([self.shrink[0](fine), middle], 1))
        coarse = self.bottom_up[1](torch.cat([self.shrink[1](middle), coarse], 1))
        sides, classes = (
            torch.cat([head(level).flatten(2) for head, level in zip(heads, (fine, middle, coarse), strict=True)], 2)
            for heads in (self.sides, self.classes)
        )
        before, after = (sides.unflatten(1, (4, 16)).softmax(2) * self.bins).sum(2).chunk(2, 1)
        boxes = torch.cat([self.centers - before, self.centers + after], 1) * self.strides
        return boxes.transpose(1, 2), (classes - 2).sigmoid()


def _detr() -> nn.Module:
    import transformers

    backbone = transformers.ResNetConfig(depths=[1, 1, 1, 1], out_features=["stage4"])
    options = {"backbone_config": backbone, "encoder_layers": 2, "decoder_layers": 2}
    return transformer("DetrForObjectDetection", "pixel_values", "logits pred_boxes", **options)()


_TEXT, _HIDDEN = "input_ids attention_mask", "last_hidden_state"
_IMAGE = signal("pixel_values", 3, 224, 224)
_LLAMA = {"hidden_size": 512, "intermediate_size": 1408, "num_attention_heads": 8, "num_key_value_heads": 4}
_VIT_SMALL = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6}

MODELS = {
    "distilbert": Entry(transformer("DistilBertModel", _TEXT, _HIDDEN), tokens(64, masked=True), 32),
    "roberta": Entry(transformer("RobertaModel", _TEXT, _HIDDEN, num_hidden_layers=4), tokens(128, masked=True), 16),
    "gpt2": Entry(transformer("GPT2LMHeadModel", "input_ids", "logits", n_layer=4), tokens(128, masked=False), 16),
    "llama": Entry(
        transformer("LlamaForCausalLM", "input_ids", "logits", num_hidden_layers=4, **_LLAMA),
        tokens(64, masked=False),
        32,
    ),
    "vit": Entry(transformer("ViTModel", "pixel_values", _HIDDEN, **_VIT_SMALL), _IMAGE, 32),
    "whisper-encoder": Entry(
        transformer("WhisperModel", "input_features", _HIDDEN, part="encoder"), signal("input_features", 80, 3000), 8
    ),
    "resnet34": Entry(classifier("resnet34"), _IMAGE, 32),
    "mobilenet-v3": Entry(classifier("mobilenet_v3_large"), _IMAGE, 32),
    "resnet50": Entry(classifier("resnet50"), _IMAGE, 32),
    "resnet50-gn": Entry(classifier("resnet50", norm_layer=lambda channels: nn.GroupNorm(32, channels)), _IMAGE, 32),
    "efficientnet": Entry(classifier("efficientnet_b0"), _IMAGE, 32),
    "convnext": Entry(classifier("convnext_tiny"), _IMAGE, 32),
    "t5-encoder": Entry(transformer("T5EncoderModel", _TEXT, _HIDDEN), tokens(128, masked=True), 16),
    "swin": Entry(classifier("swin_t"), _IMAGE, 32),
    "regnet": Entry(classifier("regnet_y_1_6gf"), _IMAGE, 32),
    "bert-512": Entry(transformer("BertModel", _TEXT, _HIDDEN, num_hidden_layers=4), tokens(512, masked=True), 16),
    "qwen2-1024": Entry(
        transformer("Qwen2Model", _TEXT, _HIDDEN, num_hidden_layers=4, vocab_size=32_000, **_LLAMA),
        tokens(1024, masked=True),
        8,
    ),
    "whisper": Entry(
        transformer(
            "WhisperForConditionalGeneration", "input_features decoder_input_ids decoder_attention_mask", "logits"
        ),
        lambda batch: {**signal("input_features", 80, 3000)(batch), **tokens(8, masked=True)(batch)},
        8,
    ),
    "detr": Entry(_detr, signal("pixel_values", 3, 320, 320), 8),
    "detector": Entry(DetectorNetwork, signal("image", 3, 640, 640), 8),
}


def build(name: str) -> nn.Module:
    """In float32 on the CPU. Batch normalization gets the statistics of real activations, or they would vanish."""
    torch.manual_seed(0)
    model = MODELS[name].build().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.add_(torch.randn_like(parameter), alpha=0.02)  # Biases of zero would hide a missing one.
    norms = [module for module in model.eval().modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        model(*MODELS[name].feeds(2).values())
    return model.eval()


def export(model: nn.Module, feeds: Feeds, path: Path, dynamo: bool) -> None:
    """With `dynamo`, by the exporter that uses `torch.export`; else by the one that traces."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model, tuple(feeds.values()), path, input_names=list(feeds), opset_version=18, dynamo=dynamo, verbose=False
        )
