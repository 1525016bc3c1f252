import _tracing


class ContextVar:
    def __init__(self, name, *, default=None):
        self.value = default

    def get(self, *default):
        return default[0] if default and self.value is None else self.value

    def set(self, value):
        before, self.value = self.value, value
        return before

    def reset(self, before):
        _tracing.put_back(self, "value", before)
