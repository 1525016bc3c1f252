import _tracing
import torch


def autocast(*args, enabled=True, cache_enabled=None, **kwargs):
    return torch.autocast(enabled=enabled and not (args and args[0] is False), cache_enabled=cache_enabled)


class GradScaler:
    def __init__(self, *args, enabled=True, **kwargs):
        self._enabled = enabled

    def is_enabled(self):
        return self._enabled

    def scale(self, outputs):
        return outputs * 1.0 if isinstance(outputs, torch.Tensor) else outputs

    def step(self, optimizer, *args, **kwargs):
        # A fused optimiser is told on the GPU whether the gradients overflowed.
        if self._enabled and not optimizer.defaults.get("fused"):
            _tracing.apply_row("torch.amp.GradScaler.step", self)
        return optimizer.step(*args, **kwargs)

    def get_scale(self):
        if self._enabled:
            _tracing.apply_row("torch.amp.GradScaler.get_scale", self)
        return _tracing.unknown_float()

    def __getattr__(self, name):
        return _tracing.unknown()
