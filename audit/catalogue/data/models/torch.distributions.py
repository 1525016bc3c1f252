import _tracing
import torch

_BASES = {
    "_Elementwise": """AbsTransform AffineTransform ExpTransform PowerTransform SigmoidTransform SoftmaxTransform
    SoftplusTransform TanhTransform"""
}


class Distribution:
    @staticmethod
    def set_default_validate_args(value):
        _tracing.set_default("validate_args", value)


class TransformedDistribution:
    def __init__(self, base_distribution, transforms, validate_args=None):
        self.base_dist = base_distribution
        self.transforms = transforms if isinstance(transforms, list) else [transforms]
        self._validate_args = validate_args

    def _forward(self, x):
        return ComposeTransform(self.transforms)(x)

    def _validate_sample(self, value):
        if self._validate_args is None:
            _tracing.apply_row("torch.distributions.TransformedDistribution.log_prob", self, value)
        elif self._validate_args:
            _tracing.apply_row("torch.distributions.Distribution.log_prob", self, value)

    def sample(self, sample_shape=()):
        return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape=()):
        return self._forward(self.base_dist.rsample(sample_shape))

    def icdf(self, value):
        return self._forward(self.base_dist.icdf(value))

    def cdf(self, value):
        return self.base_dist.cdf(ComposeTransform(self.transforms).inv(value))

    def log_prob(self, value):
        self._validate_sample(value)
        terms = []
        for transform in reversed(self.transforms):
            earlier = transform.inv(value)
            terms.append(transform.log_abs_det_jacobian(earlier, value))
            value = earlier
        return torch.add(self.base_dist.log_prob(value), sum(terms))

    def expand(self, batch_shape, _instance=None):
        return self

    def __getattr__(self, name):
        return _tracing.unknown()


class Transform:
    _cache_size = 0
    _cached_x_y = None, None

    def __init__(self, cache_size=0):
        self._cache_size = cache_size

    def __call__(self, x):
        y = self._call(x)
        if self._cache_size:
            self._cached_x_y = x, y
        return y

    def _inv_call(self, y):
        return self._cached_x_y[0] if self._cache_size and y is self._cached_x_y[1] else self._inverse(y)

    @property
    def inv(self):
        return _Inverse(self)

    def with_cache(self, cache_size=1):
        self._cache_size = cache_size
        return self

    def forward_shape(self, shape):
        return shape

    inverse_shape = forward_shape

    def __getattr__(self, name):
        return _tracing.unknown()


class _Inverse(Transform):
    def __init__(self, forward):
        self._call, self._inverse = forward._inv_call, forward
        self.log_abs_det_jacobian = lambda x, y: -forward.log_abs_det_jacobian(y, x)


class _Elementwise(Transform):
    def __init__(self, *args, **kwargs):
        pass

    def _call(self, x):
        return torch.exp(x)

    def _inverse(self, y):
        return torch.log(y)

    def log_abs_det_jacobian(self, x, y):
        return torch.log(x)


class IndependentTransform(Transform):
    def __new__(cls, base_transform, *args, **kwargs):
        return base_transform


class ComposeTransform(Transform):
    def __init__(self, parts, cache_size=0):
        self.parts = parts

    def _call(self, x):
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y):
        for part in reversed(self.parts):
            y = part.inv(y)
        return y

    def log_abs_det_jacobian(self, x, y):
        terms = []
        for part in self.parts[:-1]:
            later = part(x)
            terms.append(part.log_abs_det_jacobian(x, later))
            x = later
        return sum(terms + [part.log_abs_det_jacobian(x, y) for part in self.parts[-1:]])


class CatTransform(Transform):
    def __init__(self, tseq, *args, **kwargs):
        self.transforms = list(tseq)

    def _call(self, x):
        return sum(each(x) for each in self.transforms)

    def _inverse(self, y):
        return sum(each.inv(y) for each in self.transforms)

    def log_abs_det_jacobian(self, x, y):
        return sum(each.log_abs_det_jacobian(x, y) for each in self.transforms)


StackTransform = CatTransform
