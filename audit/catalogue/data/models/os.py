import _tracing


def getenv(key, default=None):
    return _tracing.variable(key, default)


class _Environment:
    def get(self, key, default=None):
        return getenv(key, default)

    setdefault = pop = get

    def __contains__(self, key):
        return getenv(key) is not None

    def __getitem__(self, key):
        return getenv(key, _tracing.setting())

    def __setitem__(self, key, value):
        _tracing.set_variable(key, value)

    def __getattr__(self, name):
        return _tracing.setting()


environ = _Environment()
