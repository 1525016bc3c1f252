import _tracing
import torch


class FunctionCtx:
    def save_for_backward(self, *tensors):
        self.saved_tensors = tensors

    save_for_forward = save_for_backward

    def mark_dirty(self, *tensors):
        return None

    mark_non_differentiable = mark_dirty

    def __getattr__(self, name):
        return _tracing.unknown()


class Function:
    @classmethod
    def apply(cls, *args, **kwargs):
        context = FunctionCtx()
        if hasattr(cls, "setup_context"):
            result = cls.forward(*args, **kwargs)
            cls.setup_context(context, args, result)
        else:
            result = cls.forward(context, *args, **kwargs)
        outputs = result if isinstance(result, tuple) else (result,)
        if hasattr(cls, "backward") and torch.is_grad_enabled():
            _tracing.on_backward(outputs[0], lambda gradient: cls.backward(context, *[gradient] * len(outputs)))
        return result


class set_detect_anomaly:
    def __init__(self, mode, check_nan=True):
        self.before = _tracing.swap("anomaly", mode and check_nan)

    def __enter__(self):
        return None

    def __exit__(self, *raised):
        _tracing.swap("anomaly", self.before)


def detect_anomaly(check_nan=True):
    return _tracing.Setting("anomaly", check_nan)


def _each(tensors):
    """The starts of a backward pass."""
    if _tracing.current("anomaly"):
        _tracing.apply_row("torch.autograd.detect_anomaly")
    return tensors if isinstance(tensors, tuple | list) else (tensors,)


def backward(tensors, *args, **kwargs):
    for tensor in _each(tensors):
        _tracing.apply_row("torch.autograd.backward", tensor)
        for parameter in _tracing.backward(tensor):
            if parameter.grad is None:
                parameter.grad = _tracing.compute(parameter.shape, parameter, tensor)
            else:
                _tracing.launch(parameter.grad, parameter.grad, tensor)


def grad(outputs, inputs, *args, **kwargs):
    for tensor in _each(outputs):
        _tracing.apply_row("torch.autograd.grad", tensor)
        _tracing.backward(tensor)
    return tuple(
        [
            _tracing.compute(each.shape, each, outputs)
            for each in ((inputs,) if isinstance(inputs, torch.Tensor) else inputs)
        ]
    )
