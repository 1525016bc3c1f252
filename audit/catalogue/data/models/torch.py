"""What a row can't say about `torch` itself: its modes, its compiler and the shape of a tensor."""

import math
import types

import _tracing
import torch

__version__ = _tracing.version("torch")


def _mode(name, value, function=None):
    setting = _tracing.Setting(name, value)
    return setting(function) if callable(function) else setting


def no_grad(function=None):
    return _mode("no grad", True, function)


def enable_grad(function=None):
    return _mode("no grad", False, function)


def inference_mode(mode=True):
    return _mode("no grad", bool(mode) and "inference", mode)


def set_grad_enabled(mode):
    setting = _tracing.Setting("no grad", not mode)
    before = _tracing.swap("no grad", not mode)
    return _Restoring(setting, before)


class _Restoring(_tracing.Transparent):
    def __init__(self, setting, before):
        self.setting = setting
        self.before = before

    def __exit__(self, *error):
        _tracing.swap(self.setting.name, self.before)

    def __call__(self, function):
        self.__exit__()
        return self.setting(function)


def is_grad_enabled():
    return not _tracing.current("no grad")


class _Casts:
    """Stands for the weights that have been converted since the outermost block began."""


class _CachingAutocast(_tracing.Setting):
    def __enter__(self):
        outer = _tracing.current(self.name)
        self.before = _tracing.swap(self.name, self.value and (outer if isinstance(outer, _Casts) else _Casts()))


def autocast(device_type="cuda", dtype=None, enabled=True, cache_enabled=None):
    return (_tracing.Setting if cache_enabled is False else _CachingAutocast)("autocast", enabled)


def is_autocast_enabled(device_type="cuda"):
    return bool(_tracing.current("autocast"))


def get_default_dtype():
    return torch.float32


def _no(*args, **kwargs):
    return False


def _is_compiling():
    return bool(_tracing.current("compiling"))


is_autocast_cpu_enabled = is_anomaly_enabled = are_deterministic_algorithms_enabled = _is_functional_tensor = _no


def numel(tensor):
    return math.prod(tensor.shape)


def is_floating_point(tensor):
    return _tracing.is_floating(tensor)


def is_complex(tensor):
    return "complex" in str(tensor.dtype) if _tracing.is_known(tensor.dtype) else False


def _makes_graphs(mode, options):
    return mode in ("reduce-overhead", "max-autotune") or bool(options and options.get("triton.cudagraphs"))


class _Compiled:
    def __init__(self, function):
        self.__wrapped__ = function

    def __getattr__(self, name):
        return getattr(self.__wrapped__, name)

    def __call__(self, *args, **kwargs):
        with _tracing.Setting("compiled", True):
            return self.__wrapped__(*args, **kwargs)


def _compiled(model):
    if _tracing.is_object(model):
        return _tracing.Setting("compiled", True)(model) if isinstance(model, types.FunctionType) else model
    return _Compiled(model)


def compile(model=None, *, mode=None, options=None, backend=None, disable=False, **rest):
    if model is None:
        return lambda model: compile(model, mode=mode, options=options, backend=backend, disable=disable)
    if not disable and (_makes_graphs(mode, options) or backend == "cudagraphs"):
        return _tracing.Graphed(_compiled(model), "compiler")
    return model if disable else _compiled(model)


class Tensor(_tracing.Namespace):
    def size(self, dim=None):
        return self.shape if dim is None else self.shape[dim]

    def dim(self):
        return self.ndim

    ndimension = dim
    numel = nelement = numel
    is_floating_point = is_floating_point
    is_complex = is_complex

    def data_ptr(self):
        return _tracing.address(self)

    def as_subclass(self, cls):
        return torch.Tensor._make_subclass(cls, self)

    def requires_grad_(self, requires_grad=True):
        self.requires_grad = requires_grad
        _tracing.differentiate(self)
        return self

    def register_hook(self, hook):
        _tracing.on_backward(self, hook)
        return _tracing.unknown()

    def register_post_accumulate_grad_hook(self, hook):
        return self.register_hook(lambda gradient: setattr(self, "grad", gradient) or hook(self))

    def backward(self, *args, **kwargs):
        torch.autograd.backward(self)


class compiler(_tracing.Namespace):
    is_compiling = is_dynamo_compiling = _is_compiling
    is_exporting = _no


class _dynamo(_tracing.Namespace):
    is_compiling = _is_compiling


class _utils(_tracing.Namespace):
    is_compiling = _is_compiling


class overrides(_tracing.Namespace):
    has_torch_function = has_torch_function_unary = has_torch_function_variadic = _no


class _C(_tracing.Namespace):
    _get_tracing_state = _no

    def DisableTorchFunction():
        return _tracing.Setting("no torch function", True)

    DisableTorchFunctionSubclass = DisableTorchFunction


class fx(_tracing.Namespace):
    def symbolic_trace(root, concrete_args=None):
        return root

    class _symbolic_trace(_tracing.Namespace):
        is_fx_tracing = is_fx_symbolic_tracing = _no


class version(_tracing.Namespace):
    cuda = "13.0"
    hip = None


# A program that captures a CUDA graph runs on no other accelerator.
class _Absent(_tracing.Namespace):
    is_available = is_built = _no


xpu = mps = npu = mlu = hpu = musa = mtia = _Absent


class backends(_tracing.Namespace):
    mps = _Absent


class accelerator(_tracing.Namespace):
    def Graph(*args, **kwargs):
        return torch.cuda._EnteredGraph()

    def current_stream(device=None):
        return torch.cuda.current_stream()

    def set_stream(stream):
        torch.cuda.set_stream(stream)


def Stream(*args, **kwargs):
    return torch.cuda.Stream()


def Event(*args, **kwargs):
    return torch.cuda.Event()
