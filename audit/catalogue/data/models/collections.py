import collections.abc

OrderedDict = dict


class defaultdict(dict):
    def __init__(self, default_factory=None, *args, **kwargs):
        self.default_factory = default_factory
        self.update(*args, **kwargs)

    def __missing__(self, key):
        value = self[key] = self.default_factory()
        return value


class Counter(dict):
    def __init__(self, items=()):
        for item in items:
            self[item] += 1

    def __missing__(self, key):
        return 0

    def most_common(self, n=None):
        return sorted(self.items(), key=lambda item: item[1])[:n]


class UserDict(collections.abc.MutableMapping):
    def __init__(self, entries=None, **more):
        self.data = dict(entries or {}, **more)

    def __getitem__(self, key):
        return self.data[key]

    def __setitem__(self, key, value):
        self.data[key] = value

    def __delitem__(self, key):
        del self.data[key]

    def __iter__(self):
        return iter(self.data)

    def __len__(self):
        return len(self.data)


class _Named(tuple):
    _fields = ()

    def __new__(cls, *args, **kwargs):
        values = [
            args[at] if at < len(args) else kwargs.get(name, cls._field_defaults.get(name))
            for at, name in enumerate(cls._fields)
        ]
        made = tuple.__new__(cls, values)
        for at, name in enumerate(cls._fields):
            object.__setattr__(made, name, values[at])
        return made

    @classmethod
    def _make(cls, values):
        return cls(*values)

    def _asdict(self):
        return {name: getattr(self, name) for name in self._fields}

    def _replace(self, **changes):
        return type(self)(**{**self._asdict(), **changes})


def namedtuple(name, fields, *, defaults=(), **rest):
    fields = tuple(fields.replace(",", " ").split() if isinstance(fields, str) else fields)
    given = dict(zip(reversed(fields), reversed(defaults or ()), strict=False))
    return type(name, (_Named,), {"_fields": fields, "_field_defaults": given})
