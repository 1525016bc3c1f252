import _tracing


class Namespace:
    """A parser may add any attribute."""

    def __init__(self, **values):
        vars(self).update(values)

    def __getattr__(self, name):
        return _tracing.unknown()
