import collections
import copy

import _tracing
import torch

# Without `foreach`, these pass their rate to each operation as a number.
_LOOPING = ("Adadelta", "Adagrad", "RMSprop")
_DEFAULTS = {"weight_decay": 0, "momentum": 0, "betas": (0.9, 0.999), "capturable": False, "fused": None}


def _is_group(first):
    return _tracing.is_object(first) and isinstance(first, dict)


class Optimizer:
    def __init__(self, params, defaults):
        self.defaults = defaults
        self.state = collections.defaultdict(dict)
        self.param_groups = []
        self._step_hooks = []
        params = list(params)
        for group in params if params and _is_group(params[0]) else [{"params": params}]:
            self.add_param_group(group)

    def add_param_group(self, group):
        params = group["params"]
        params = [params] if isinstance(params, torch.Tensor) else list(params)
        group["params"] = [each[1] if isinstance(each, tuple) else each for each in params]
        _tracing.optimise(group["params"])
        self.param_groups.append({**self.defaults, **group})

    def zero_grad(self, set_to_none=True):
        for group in self.param_groups:
            for parameter in group["params"]:
                if set_to_none:
                    parameter.grad = None
                elif parameter.grad is not None:
                    parameter.grad.zero_()

    def register_step_post_hook(self, hook):
        self._step_hooks.append(hook)
        return _tracing.unknown()

    register_step_pre_hook = register_step_post_hook

    def state_dict(self):
        return _tracing.unknown()

    def load_state_dict(self, state):
        for group in self.param_groups:
            group["<state>"] = [torch.zeros_like(each) for each in group["params"][:1]]


class _Unlisted(Optimizer):
    """Its `step` row says whether it captures, given the options of a group."""

    def __init__(self, params, lr=1e-3, *args, **options):
        super().__init__(params, {"lr": lr, **_DEFAULTS, **options})

    def _refuse_capture(self, group):
        name = _tracing.api(self)
        takes_rate = name in ("SGD", "Muon") or (name in _LOOPING and group.get("foreach") is False)
        is_rate_on_gpu = _tracing.is_object(group["lr"]) and group["lr"].is_cuda
        if name in ("Adafactor", "LBFGS") or (takes_rate and is_rate_on_gpu and not group["fused"]):
            _tracing.apply_row("torch.optim.ReadingOptimizer.step", self)
        elif _tracing.current("compiled"):
            return  # The compiler makes an optimiser capturable.
        elif not group["capturable"] and name not in ("Adagrad", "Muon", "SGD", "SparseAdam"):
            _tracing.apply_row("torch.optim.HostStepOptimizer.step", self)

    def step(self, closure=None):
        loss = closure and closure()
        for group in self.param_groups:
            self._refuse_capture(group)
            if "<state>" not in group:
                self.load_state_dict(None)
            options = [value for key, value in group.items() if key != "params"]
            _tracing.launch(group["params"], group["params"], [each.grad for each in group["params"]], options)
        for hook in self._step_hooks:
            hook(self, (), {})
        return loss


class swa_utils(_tracing.Namespace):
    class AveragedModel(torch.nn.Module):
        def __init__(self, model, *args, **kwargs):
            super().__init__()
            self.module = copy.deepcopy(model)

        def forward(self, *args, **kwargs):
            return self.module(*args, **kwargs)

        def update_parameters(self, model):
            _tracing.apply_row("torch.optim.swa_utils.AveragedModel.update_parameters", self)
            _tracing.launch(list(self.parameters()), list(model.parameters()))
