import _tracing

_VALUE = "the context variable"  # A finding calls it this.


class ContextVar:
    def __init__(self, name, *, default=None):
        setattr(self, _VALUE, default)

    def get(self, *default):
        value = getattr(self, _VALUE)
        return default[0] if default and value is None else value

    def set(self, value):
        before = getattr(self, _VALUE)
        setattr(self, _VALUE, value)
        return before

    def reset(self, before):
        _tracing.put_back(self, _VALUE, before)
