import _tracing


class Distribution:
    @staticmethod
    def set_default_validate_args(value):
        _tracing.set_default("validate_args", value)


class Transform:
    def __init__(self, cache_size=0):
        pass

    def __call__(self, x):
        return self._call(x)

    @property
    def inv(self):
        return _Inverse(self)

    def forward_shape(self, shape):
        return shape

    inverse_shape = forward_shape

    def __getattr__(self, name):
        return _tracing.unknown()


class _Inverse(Transform):
    def __init__(self, forward):
        self._call, self._inverse = forward._inverse, forward._call
        self.log_abs_det_jacobian = lambda x, y: -forward.log_abs_det_jacobian(y, x)
