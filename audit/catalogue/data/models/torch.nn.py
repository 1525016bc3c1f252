"""PyTorch's layers: what they hold, which shape they give, and which rows apply to a call of one."""

import collections.abc
import copy
import math

import _tracing
import torch
import torch.nn.functional as F
from torch.nn import Parameter


def Buffer(data, persistent=True):
    data = data.detach()
    data._is_buffer = True
    return data


# The layers that differ from their base only in name. Any other has `_Unlisted` for its base.
_BASES = {
    "_Pointwise": """CELU ELU GELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LocalResponseNorm LogSigmoid
    LogSoftmax Mish ReLU ReLU6 SELU SiLU Sigmoid Softmax Softmin Softplus Softshrink Softsign Tanh Tanhshrink""",
    "_Padding": """ConstantPad1d ConstantPad2d ConstantPad3d ReflectionPad1d ReflectionPad2d ReflectionPad3d
    ReplicationPad1d ReplicationPad2d ReplicationPad3d ZeroPad1d ZeroPad2d ZeroPad3d""",
    "_DropoutNd": "AlphaDropout Dropout Dropout1d Dropout2d Dropout3d",
    "_ConvNd": "Conv1d Conv2d Conv3d",
    "_ConvTransposeNd": "ConvTranspose1d ConvTranspose2d ConvTranspose3d",
    "_Pool": "AvgPool1d AvgPool2d AvgPool3d MaxPool1d MaxPool2d MaxPool3d",
    "_AdaptivePool": """AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d AdaptiveMaxPool1d AdaptiveMaxPool2d
    AdaptiveMaxPool3d""",
    "_BatchNorm": "BatchNorm1d BatchNorm2d BatchNorm3d SyncBatchNorm",
    "_InstanceNorm": "InstanceNorm1d InstanceNorm2d InstanceNorm3d",
    "_Recurrent": "GRU GRUCell LSTM LSTMCell RNN RNNCell",
    "_TransformerLayer": "TransformerDecoderLayer TransformerEncoderLayer",
    "_TransformerStack": "TransformerDecoder TransformerEncoder",
}

# Options that are numbers, in their order, with their defaults. A program may set them on the layer later.
_OPTIONS = {
    "CELU": {"alpha": 1.0},
    "ELU": {"alpha": 1.0},
    "Hardshrink": {"lambd": 0.5},
    "Hardtanh": {"min_val": -1.0, "max_val": 1.0},
    "HuberLoss": {"reduction": "mean", "delta": 1.0},
    "LeakyReLU": {"negative_slope": 0.01},
    "LogSoftmax": {"dim": None},
    "CosineEmbeddingLoss": {"margin": 0.0},
    "MarginRankingLoss": {"margin": 0.0},
    "SmoothL1Loss": {"size_average": None, "reduce": None, "reduction": "mean", "beta": 1.0},
    "Softmax": {"dim": None},
    "Softplus": {"beta": 1.0, "threshold": 20.0},
    "Softshrink": {"lambd": 0.5},
    "TripletMarginLoss": {"margin": 1.0, "p": 2.0},
}


class _Members(collections.abc.MutableMapping):
    """`_modules`, `_parameters` and `_buffers`."""

    def __init__(self, layer, kind):
        self._layer = layer
        self._kind = kind

    def __iter__(self):
        return iter([name for name, _ in _tracing.named(self._layer, self._kind, False)])

    def items(self):
        return _tracing.named(self._layer, self._kind, False)

    def values(self):
        return _tracing.named(self._layer, self._kind, False, False)

    def __len__(self):
        return len(list(self))

    def __contains__(self, name):
        return name in list(self)

    def __getitem__(self, name):
        return vars(self._layer)[name]

    def __setitem__(self, name, value):
        vars(self._layer)[name] = value

    def __delitem__(self, name):
        delattr(self._layer, name)


class _Handle:
    def __init__(self, hooks, hook):
        self._hooks = hooks
        self.id = id(self)
        hooks[self.id] = hook

    def remove(self):
        self._hooks.pop(self.id, None)


class _Conversion(str):
    """What `_apply` is given. An override may tell which one it is from its text."""

    @classmethod
    def of(cls, method, args, kwargs):
        made = cls("Module." + method)
        made.call = method, args, kwargs
        return made

    def __call__(self, tensor):
        method, args, kwargs = self.call
        is_kept = method not in ("to", "cuda", "cpu") and not tensor.is_floating_point()
        return tensor if is_kept else getattr(tensor, method)(*args, **kwargs)


class Module:
    def __init__(self, *args, **kwargs):
        own = vars(self)
        own["training"] = True
        own["_buffer_names"] = {}
        own["_forward_pre_hooks"] = {}
        own["_forward_hooks"] = {}
        own["_backward_hooks"] = {}

    def __call__(self, *args, **kwargs):
        own = vars(self)
        if own.get("_forward_pre_hooks") or own.get("_forward_hooks") or own.get("_backward_hooks"):
            return self._call_with_hooks(args, kwargs)
        return self.forward(*args, **kwargs)

    _call_impl = __call__

    def _call_with_hooks(self, args, kwargs):
        for hook, takes_keywords in list(self._forward_pre_hooks.values()):
            changed = hook(self, args, kwargs) if takes_keywords else hook(self, args)
            if changed is not None:
                args, kwargs = (
                    changed if takes_keywords else (changed if isinstance(changed, tuple) else (changed,), kwargs)
                )
        result = self.forward(*args, **kwargs)
        for hook, takes_keywords in list(self._forward_hooks.values()):
            changed = hook(self, args, kwargs, result) if takes_keywords else hook(self, args, result)
            result = result if changed is None else changed
        for hook in list(self._backward_hooks.values()):
            _tracing.on_backward(result, lambda gradient, hook=hook: hook(self, (gradient,), (gradient,)))
        return result

    def register_forward_pre_hook(self, hook, *, with_kwargs=False, **rest):
        return _Handle(self._forward_pre_hooks, (hook, with_kwargs))

    def register_forward_hook(self, hook, *, with_kwargs=False, **rest):
        return _Handle(self._forward_hooks, (hook, with_kwargs))

    def register_full_backward_hook(self, hook, *args, **kwargs):
        return _Handle(self._backward_hooks, hook)

    register_backward_hook = register_full_backward_hook

    def _register_elsewhere(self, hook, *args, **kwargs):
        return _Handle({}, hook)

    register_state_dict_pre_hook = register_state_dict_post_hook = _register_state_dict_hook = _register_elsewhere
    register_load_state_dict_pre_hook = register_load_state_dict_post_hook = _register_elsewhere
    _register_load_state_dict_pre_hook = _register_elsewhere

    def register_buffer(self, name, tensor, persistent=True):
        self._buffer_names[name] = persistent
        object.__setattr__(self, name, tensor)

    def add_module(self, name, module):
        if _tracing.is_known(name):
            object.__setattr__(self, name, module)
        else:
            self._more = (*vars(self).get("_more", ()), module)

    register_module = register_parameter = add_module

    _modules = property(lambda self: _Members(self, "modules"))
    _parameters = property(lambda self: _Members(self, "parameters"))
    _buffers = property(lambda self: _Members(self, "buffers"))
    _non_persistent_buffers_set = property(lambda self: {name for name, kept in self._buffer_names.items() if not kept})

    def __getattr__(self, name):
        own = vars(self)
        if name in own:
            return own[name]
        return _tracing.absent()

    def named_children(self):
        return iter(_tracing.named(self, "modules", False))

    def named_modules(self, memo=None, prefix="", remove_duplicate=True):
        return iter(_tracing.named(self, "modules", True))

    def named_parameters(self, prefix="", recurse=True, remove_duplicate=True):
        return iter(_tracing.named(self, "parameters", recurse))

    def named_buffers(self, prefix="", recurse=True, remove_duplicate=True):
        return iter(_tracing.named(self, "buffers", recurse))

    def children(self):
        return iter(_tracing.named(self, "modules", False, False))

    def modules(self):
        return iter(_tracing.named(self, "modules", True, False))

    def parameters(self, recurse=True):
        return iter(_tracing.named(self, "parameters", recurse, False))

    def buffers(self, recurse=True):
        return iter(_tracing.named(self, "buffers", recurse, False))

    def _member_at(self, target):
        if not _tracing.is_known(target):
            return _tracing.unseen()
        found = self
        for name in target.split(".") if target else ():
            found = getattr(found, name)
        return found

    get_submodule = get_parameter = get_buffer = _member_at

    def set_submodule(self, target, module, strict=False):
        parent, _, name = target.rpartition(".")
        setattr(self.get_submodule(parent), name, module)

    def apply(self, function):
        for child in self.children():
            child.apply(function)
        function(self)
        return self

    def train(self, mode=True):
        for child in _tracing.set_training(self, mode):
            child.train(mode)
        return self

    def eval(self):
        return self.train(False)

    def requires_grad_(self, requires_grad=True):
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none=True):
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.zero_()

    def _converter(method):
        def convert(self, *args, **kwargs):
            for layer in _tracing.convert(self, method, *args, **kwargs):
                layer._apply(_Conversion.of(method, args, kwargs))
            return self

        return convert

    def _apply(self, function, recurse=True):
        if not isinstance(function, _Conversion):
            for tensor in [*self.parameters(recurse), *self.buffers(recurse)]:
                tensor.data = function(tensor.data)
        return self

    to = to_empty = _converter("to")
    cuda = _converter("cuda")
    cpu = _converter("cpu")
    type = _converter("type")
    half = _converter("half")
    float = _converter("float")
    double = _converter("double")
    bfloat16 = _converter("bfloat16")

    def compile(self, *args, **kwargs):
        self.forward = torch.compile(self.forward, *args, **kwargs)

    def state_dict(self, *args, **kwargs):
        return dict([*self.named_parameters(), *self.named_buffers()])

    def load_state_dict(self, state, strict=True, assign=False):
        if not _tracing.is_object(state):
            _tracing.load_unknown_state(self, assign)
            return _tracing.unknown()
        if not assign:
            _tracing.apply_row("torch.nn.Module.load_state_dict", self, state)
        for name, tensor in self.state_dict().items():
            if assign:
                source = state.get(name)
                source = source if _tracing.is_object(source) else _tracing.compute(tensor.shape, _tracing.unseen())
                parent, _, last = name.rpartition(".")
                setattr(
                    self.get_submodule(parent), last, Parameter(source) if isinstance(tensor, Parameter) else source
                )
            else:
                _tracing.launch(tensor)
        return _tracing.unknown()

    def extra_repr(self):
        return ""

    def __repr__(self):
        return self.extra_repr()

    def _get_name(self):
        return self.__class__.__name__


class ModuleList(Module):
    def __init__(self, modules=None):
        super().__init__()
        self.extend(modules or ())

    def _layers(self):
        return _tracing.named(self, "items", False, False)

    def append(self, module):
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules):
        listed, repeated = _tracing.by_count(modules)
        for module in listed:
            self.append(module)
        for module in repeated:
            self.add_module(_tracing.unknown(), module)
        return self

    __iadd__ = extend

    def insert(self, index, module):
        layers = list(self)
        layers.insert(index, module)
        self._replace(layers)

    def _replace(self, layers):
        for name, _ in _tracing.named(self, "modules", False):
            delattr(self, name)
        self.extend(layers)

    def __iter__(self):
        return iter(self._layers())

    def __len__(self):
        return len(self._layers())

    def __add__(self, other):
        return self._part([*self, *other])

    def __getitem__(self, index):
        found = self._layers()[index]
        return self._part(found) if isinstance(index, slice) else found

    def _part(self, layers):
        return ModuleList(layers)

    def __setitem__(self, index, module):
        if _tracing.is_known(index) and not hasattr(self, "_more"):
            setattr(self, list(self._modules)[index], module)
            return
        layers = list(self)
        layers[index] = module
        self._replace(layers)

    def __delitem__(self, index):
        layers = list(self)
        del layers[index]
        self._replace(layers)


class ParameterList(ModuleList):
    pass


class Sequential(ModuleList):
    def __init__(self, *layers):
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], dict):
            for name, layer in layers[0].items():
                self.add_module(name, layer)
        else:
            self.extend(layers)

    def _part(self, layers):
        return Sequential(*layers)

    def forward(self, input):
        for layer in self:
            input = layer(input)
        return input


class ModuleDict(Module):
    def __init__(self, modules=None):
        super().__init__()
        self.update(modules or {})

    def update(self, modules):
        for name, module in dict(modules).items():
            self[name] = module

    def _entries(self):
        return _Members(self, "modules")

    def __getitem__(self, name):
        return self._entries()[name]

    def __setitem__(self, name, module):
        self._entries()[name] = module

    def __delitem__(self, name):
        del self._entries()[name]

    def __contains__(self, name):
        return name in self._entries()

    def __iter__(self):
        return iter(self._entries())

    def __len__(self):
        return len(self._entries())

    def get(self, name, default=None):
        return self._entries().get(name, default)

    def keys(self):
        return self._entries().keys()

    def values(self):
        return self._entries().values()

    def items(self):
        return self._entries().items()


class ParameterDict(ModuleDict):
    def _entries(self):
        return _Members(self, "parameters")


class _Unlisted(Module):
    """A layer that gives one new tensor. Its call's row, if it has one, says what else it does."""

    def __init__(self, *args, **kwargs):
        super().__init__()
        if options := _OPTIONS.get(_tracing.api(self)):
            kwargs = {**options, **dict(zip(options, args, strict=False)), **kwargs}
        vars(self).update(kwargs)
        self._arguments, self._keywords = args, tuple(kwargs)

    def _apply_row(self, *args, **kwargs):
        _tracing.apply_row(f"torch.nn.{_tracing.api(self)}.__call__", self, *args, **kwargs)

    def forward(self, *args, **kwargs):
        self._apply_row(*args, **kwargs)
        is_loss = _tracing.api(self).endswith("Loss") and vars(self).get("reduction") != "none"
        first = [*args, *kwargs.values()][0]
        self._call_parts(first)
        return _tracing.compute(
            () if is_loss else self._shape(first), *args, kwargs, list(self.parameters()), self._options()
        )

    def _call_parts(self, input):
        """The functions and layers that it was given, such as an activation."""
        for part in (*self._arguments, *_Unlisted._options(self)):
            if _tracing.is_known(part) and (hasattr(part, "__code__") or isinstance(part, Module)):
                part(input)

    def _shape(self, input):
        return None

    def _options(self):
        own = vars(self)
        return tuple([own.get(name) for name in own.get("_keywords", ())])

    def _weights(self, shape, has_bias, device, dtype, length=None):
        self.weight = Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.bias = Parameter(torch.empty(length or shape[0], device=device, dtype=dtype)) if has_bias else None

    def reset_parameters(self):
        return None

    def __getattr__(self, name):
        return _tracing.absent() if name.startswith("_") or name in _NEVER_SET else _tracing.unknown()


_NEVER_SET = ("weight", "bias", "init_weights", "config", "padding_idx", "gradient_checkpointing")


class _Pointwise(_Unlisted):
    def _shape(self, input):
        return input.shape

    def __getattr__(self, name):
        return False if name == "inplace" else _tracing.absent()


class Identity(_Pointwise):
    def forward(self, input, *args, **kwargs):
        return input


class _DropoutNd(_Pointwise):
    def __init__(self, p=0.5, inplace=False):
        super().__init__()
        self.p = p

    def _options(self):
        return (self.training, self.p) if self.p else ()


class Flatten(_Pointwise):
    def __init__(self, start_dim=1, end_dim=-1):
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def forward(self, input):
        return input.flatten(self.start_dim, self.end_dim)


class Linear(_Pointwise):
    def __init__(self, in_features, out_features, bias=True, device=None, dtype=None):
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self._weights((out_features, in_features), bias, device, dtype)

    def forward(self, input):
        return F.linear(input, self.weight, self.bias)


class Embedding(_Pointwise):
    def __init__(
        self, num_embeddings, embedding_dim, padding_idx=None, max_norm=None, *args, device=None, dtype=None, **rest
    ):
        super().__init__()
        self.num_embeddings = num_embeddings
        self.embedding_dim = embedding_dim
        self.padding_idx = padding_idx
        self.max_norm = max_norm
        self.norm_type = 2.0
        self.sparse = self.scale_grad_by_freq = False
        self.weight = Parameter(torch.empty((num_embeddings, embedding_dim), device=device, dtype=dtype))

    @classmethod
    def from_pretrained(cls, embeddings, *args, **kwargs):
        layer = cls(*embeddings.shape)
        layer.weight = Parameter(embeddings)
        return layer

    def forward(self, input):
        _tracing.apply_row("torch.nn.functional.embedding", input, self.weight, max_norm=self.max_norm)
        return _tracing.compute((*input.shape, self.weight.shape[-1]), input, self.weight)


def _ntuple(count, name=""):
    return lambda value: tuple(value) if isinstance(value, tuple | list) else (value,) * count


_single, _pair, _triple, _quadruple = (_ntuple(count) for count in (1, 2, 3, 4))


def _slide(input, channels, layer, rounds_up=False):
    """The shape after a window has slid over the last dimensions."""
    count = int(_tracing.api(layer)[-2])
    if _tracing.is_known(len(input.shape)) and layer.padding == "same":
        return (*input.shape[: -count - 1], channels, *input.shape[-count:])
    if not _tracing.is_known(len(input.shape)) or isinstance(layer.padding, str):
        return (input.shape[0], channels, *[_tracing.size_from(input, layer, axis) for axis in range(count)])
    options = [_ntuple(count)(each) for each in (layer.kernel_size, layer.stride, layer.padding, layer.dilation)]
    sizes = [
        (size + 2 * padding - dilation * (kernel - 1) - 1 + (stride - 1) * rounds_up) // stride + 1
        for size, kernel, stride, padding, dilation in zip(input.shape[-count:], *options, strict=False)
    ]
    return (*input.shape[: -count - 1], channels, *sizes)


class _ConvNd(_Pointwise):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        dilation=1,
        groups=1,
        bias=True,
        padding_mode="zeros",
        device=None,
        dtype=None,
    ):
        super().__init__()
        spread = _ntuple(int(_tracing.api(self)[-2]))
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = spread(kernel_size)
        self.stride = spread(stride)
        self.padding = padding if isinstance(padding, str) else spread(padding)
        self.dilation = spread(dilation)
        self.groups = groups
        self.padding_mode = padding_mode
        self.transposed = False
        self._weights((out_channels, in_channels // groups, *self.kernel_size), bias, device, dtype)

    def _conv_forward(self, input, weight, bias):
        return _tracing.compute(_slide(input, self.out_channels, self), input, weight, bias)

    def forward(self, input):
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        output_padding=0,
        groups=1,
        bias=True,
        dilation=1,
        **rest,
    ):
        super().__init__(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias, **rest)
        self.output_padding = output_padding

    def forward(self, input, output_size=None):
        count = len(self.kernel_size)
        sizes = [_tracing.size_from(input, self, axis) for axis in range(count)]
        if output_size is None and _tracing.is_known(len(input.shape)):
            options = self.kernel_size, self.stride, self.padding, self.dilation, _ntuple(count)(self.output_padding)
            sizes = [
                (size - 1) * stride - 2 * padding + dilation * (kernel - 1) + extra + 1
                for size, kernel, stride, padding, dilation, extra in zip(input.shape[-count:], *options, strict=False)
            ]
        return _tracing.compute((input.shape[0], self.out_channels, *sizes), input, self.weight, self.bias)


class _Pool(_Pointwise):
    def __init__(self, kernel_size, stride=None, padding=0, *args, dilation=1, ceil_mode=False, **rest):
        super().__init__(**rest)
        self.kernel_size = kernel_size
        self.stride = stride or kernel_size
        self.padding = padding
        self.dilation = dilation
        self.ceil_mode = ceil_mode
        self.count_include_pad = True

    def forward(self, input):
        result = _tracing.compute(_slide(input, input.shape[1], self, self.ceil_mode), input)
        return (result, result.long()) if vars(self).get("return_indices") else result


class _AdaptivePool(_Pointwise):
    def __init__(self, output_size, **rest):
        super().__init__()
        self.output_size = output_size

    def _shape(self, input):
        sizes = _ntuple(int(_tracing.api(self)[-2]))(self.output_size)
        return (
            *input.shape[: -len(sizes)],
            *[size or input.shape[axis - len(sizes)] for axis, size in enumerate(sizes)],
        )


class _Padding(_Pointwise):
    def __init__(self, padding, value=0.0):
        super().__init__()
        self.padding = _ntuple(2 * int(_tracing.api(self)[-2]))(padding)

    def forward(self, input):
        return F.pad(input, self.padding)


class Upsample(_Pointwise):
    def __init__(self, size=None, scale_factor=None, mode="nearest", align_corners=None, **rest):
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode
        self.align_corners = align_corners

    def forward(self, input):
        return F.interpolate(input, self.size, self.scale_factor)


class LayerNorm(_Pointwise):
    def __init__(self, normalized_shape, eps=1e-5, elementwise_affine=True, bias=True, device=None, dtype=None):
        super().__init__()
        self.normalized_shape = (
            tuple(normalized_shape) if isinstance(normalized_shape, tuple | list) else (normalized_shape,)
        )
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.weight = self.bias = None
        if elementwise_affine:
            self._weights(self.normalized_shape, bias, device, dtype)

    def _options(self):
        return (self.eps,)


class RMSNorm(LayerNorm):
    pass


class GroupNorm(LayerNorm):
    def __init__(self, num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None):
        super().__init__(num_channels, eps, affine, True, device, dtype)
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.affine = affine


class PReLU(LayerNorm):
    def __init__(self, num_parameters=1, init=0.25, device=None, dtype=None):
        super().__init__(num_parameters, bias=False, device=device, dtype=dtype)


class _BatchNorm(LayerNorm):
    def __init__(
        self, num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True, device=None, dtype=None
    ):
        super().__init__(num_features, eps, affine, True, device, dtype)
        _tracing.apply_row("torch.nn.BatchNorm1d", track_running_stats=track_running_stats, device=device)
        self.num_features = num_features
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        for name in ("running_mean", "running_var"):
            self.register_buffer(name, torch.empty(num_features, device=device) if track_running_stats else None)
        self.register_buffer(
            "num_batches_tracked", torch.zeros((), dtype=torch.long, device=device) if track_running_stats else None
        )

    def _options(self):
        # With no momentum, the average is over the number of batches so far.
        if self.training and self.track_running_stats and self.momentum is None:
            float(self.num_batches_tracked)
        return self.training, self.running_mean, self.running_var, self.eps, self.momentum if self.training else None

    def reset_running_stats(self):
        return None

    def _check_input_dim(self, input):
        return None


class _InstanceNorm(_BatchNorm):
    def __init__(
        self, num_features, eps=1e-5, momentum=0.1, affine=False, track_running_stats=False, device=None, dtype=None
    ):
        super().__init__(num_features, eps, momentum or 0.0, affine, track_running_stats, device, dtype)


_NormBase = _BatchNorm


class MultiheadAttention(_Unlisted):
    def __init__(
        self, embed_dim, num_heads, dropout=0.0, bias=True, *args, batch_first=False, device=None, dtype=None, **rest
    ):
        super().__init__(embed_dim=embed_dim, num_heads=num_heads, dropout=dropout, batch_first=batch_first)
        self.in_proj_weight = Parameter(torch.empty((3 * embed_dim, embed_dim), device=device, dtype=dtype))
        self.in_proj_bias = Parameter(torch.empty(3 * embed_dim, device=device, dtype=dtype))
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)

    def forward(self, query, key, value, *args, **kwargs):
        result = _tracing.compute(query.shape, query, key, value, args, kwargs, self.in_proj_weight)
        return self.out_proj(result), _tracing.compute(None, result, rank=3)


class _Recurrent(_Unlisted):
    def __init__(self, input_size, hidden_size, num_layers=1, *args, device=None, dtype=None, **rest):
        super().__init__(input_size=input_size, hidden_size=hidden_size, num_layers=num_layers, **rest)
        self.weight_ih_l0 = Parameter(torch.empty((hidden_size, input_size), device=device, dtype=dtype))

    def forward(self, input, hx=None):
        name = _tracing.api(self)
        output = _tracing.compute((*input.shape[:-1], _tracing.size_from(input, self, 0)), input, hx, self.weight_ih_l0)
        state = output if name.endswith("Cell") else _tracing.compute(None, output, rank=3)
        state = (state, state * 1) if name.startswith("LSTM") else state
        return state if name.endswith("Cell") else (output, state)


class _TransformerLayer(_Unlisted):
    def __init__(self, d_model, nhead, dim_feedforward=2048, dropout=0.1, *args, device=None, dtype=None, **rest):
        super().__init__(*args, **rest)
        self.self_attn = MultiheadAttention(d_model, nhead, batch_first=rest.get("batch_first", False), device=device)
        self.linear1 = Linear(d_model, dim_feedforward, device=device, dtype=dtype)
        self.linear2 = Linear(dim_feedforward, d_model, device=device, dtype=dtype)
        self.norm1 = LayerNorm(d_model, device=device, dtype=dtype)
        self.norm2 = LayerNorm(d_model, device=device, dtype=dtype)
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, src, *args, **kwargs):
        attended = self.norm1(self.self_attn(src, src, src, args, kwargs)[0])
        self._call_parts(attended)
        return self.norm2(self.linear2(self.dropout(self.linear1(attended))))


class _TransformerStack(_Unlisted):
    def __init__(self, layer=None, num_layers=1, norm=None, enable_nested_tensor=True, mask_check=True, **rest):
        super().__init__(num_layers=num_layers, norm=norm)
        layer = layer or rest.get("encoder_layer") or rest.get("decoder_layer")
        self.layers = ModuleList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.use_nested_tensor = (
            enable_nested_tensor and layer.self_attn.batch_first and not vars(layer).get("norm_first")
        )

    def forward(self, *args, **kwargs):
        self._apply_row(*args, **kwargs)
        result = [*args, *kwargs.values()][0]
        padding = args[2] if len(args) > 2 else kwargs.get("src_key_padding_mask")
        is_inference = not self.training and not torch.is_grad_enabled()
        if (
            _tracing.api(self) == "TransformerEncoder"
            and padding is not None
            and is_inference
            and self.use_nested_tensor
        ):
            # The fast path checks on the host that all padding is at the end.
            bool(padding.all())
        for layer in self.layers:
            result = layer(result, *args[1:])
        return result if self.norm is None else self.norm(result)


class Transformer(_Unlisted):
    def __init__(self, d_model=512, nhead=8, num_encoder_layers=6, num_decoder_layers=6, *args, **rest):
        super().__init__(d_model=d_model, nhead=nhead)
        self.encoder = torch.nn.TransformerEncoder(
            torch.nn.TransformerEncoderLayer(d_model, nhead, *args, **rest), num_encoder_layers
        )
        self.decoder = torch.nn.TransformerDecoder(
            torch.nn.TransformerDecoderLayer(d_model, nhead, *args, **rest), num_decoder_layers
        )

    def forward(
        self,
        src,
        tgt,
        src_mask=None,
        tgt_mask=None,
        memory_mask=None,
        src_key_padding_mask=None,
        *args,
        src_is_causal=None,
        tgt_is_causal=None,
        **rest,
    ):
        memory = self.encoder(src, src_mask, src_key_padding_mask, src_is_causal)
        return self.decoder(tgt, memory, tgt_mask, tgt_is_causal=tgt_is_causal)

    @staticmethod
    def generate_square_subsequent_mask(sz, device=None, dtype=None):
        return torch.full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)


class CrossEntropyLoss(_Unlisted):
    def __init__(self, weight=None, *args, ignore_index=-100, reduction="mean", label_smoothing=0.0):
        super().__init__(ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.register_buffer("weight", weight)

    def forward(self, input, target):
        return F.cross_entropy(
            input, target, self.weight, reduction=self.reduction, label_smoothing=self.label_smoothing
        )


class DataParallel(Module):
    def __init__(self, module, *args, **kwargs):
        super().__init__()
        self.module = module

    def forward(self, *args, **kwargs):
        return self.module(*args, **kwargs)


class functional(_tracing.Namespace):
    def grouped_mm(mat_a, mat_b, *, offs=None, **rest):
        # Only bfloat16 has a kernel. For other types it loops over the groups on the host.
        if offs is not None and _tracing.is_known(mat_a.dtype) and mat_a.dtype != torch.bfloat16:
            offs.tolist()
        return _tracing.compute((*mat_a.shape[:-1], mat_b.shape[-1]), mat_a, mat_b, offs)


class parallel(_tracing.Namespace):
    DistributedDataParallel = DataParallel = DataParallel
