import _tracing
import torch


class LRScheduler:
    def __init__(self, optimizer, *args, **kwargs):
        self.optimizer = optimizer
        self.last_epoch = 0
        self.base_lrs = self.get_last_lr()

    def get_last_lr(self):
        return [group["lr"] for group in self.optimizer.param_groups]

    def get_lr(self):
        return None

    def step(self, *args, **kwargs):
        self.last_epoch += 1
        self.get_lr()
        for group in self.optimizer.param_groups:
            if isinstance(group["lr"], torch.Tensor):
                group["lr"].fill_(_tracing.unknown_float())
            else:
                group["lr"] = _tracing.unknown_float() + 0 * group["lr"]

    def __getattr__(self, name):
        return _tracing.unknown()


class ReduceLROnPlateau(LRScheduler):
    def step(self, metrics, epoch=None):
        self.best = float(metrics)
        super().step()


_LRScheduler = _Unlisted = LRScheduler
