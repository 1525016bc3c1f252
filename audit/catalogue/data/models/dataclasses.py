import copy
import types

import _tracing

MISSING = object()


class Field:
    def __init__(self, *, default=MISSING, default_factory=MISSING, init=True, kw_only=MISSING, metadata=None, **rest):
        self.default = default
        self.default_factory = default_factory
        self.init = init
        self.kw_only = kw_only
        self.metadata = metadata or {}
        self.repr = rest.get("repr", True)
        self.compare = rest.get("compare", True)


field = Field


def _own_fields(cls, kw_only):
    for name, annotation in cls.__annotations__.items():
        kw_only = kw_only or "KW_ONLY" in annotation
        if "ClassVar" in annotation or "KW_ONLY" in annotation:
            continue
        declared = getattr(cls, name, MISSING)
        if not isinstance(declared, Field):
            declared = Field(default=declared)
        elif declared.default is MISSING:
            delattr(cls, name)
        else:
            setattr(cls, name, declared.default)
        declared.name = name
        declared.type = _tracing.unknown()
        declared.is_argument = "InitVar" in annotation
        if declared.kw_only is MISSING:
            declared.kw_only = kw_only
        yield declared


def _initialiser(declared):
    def __init__(self, *args, **kwargs):
        positional = [each.name for each in declared.values() if each.init and not each.kw_only]
        for position, name in enumerate(positional[: len(args)]):
            kwargs[name] = args[position]
        arguments = []
        for name, each in declared.items():
            value = kwargs.get(name, each.default)
            if value is MISSING and each.default_factory is not MISSING:
                value = each.default_factory()
            if each.is_argument:
                arguments.append(value)
            elif value is not MISSING:
                setattr(self, name, value)
        if hasattr(type(self), "__post_init__"):
            self.__post_init__(*arguments)

    __init__._fields = declared
    return __init__


def _describe(self):
    return repr([getattr(self, each.name) for each in fields(self) if each.repr])


def _equals(self, other):
    def compared(record):
        return [getattr(record, each.name) for each in fields(record) if each.compare]

    return self is other or (type(self) is type(other) and compared(self) == compared(other))


def dataclass(cls=None, *, init=True, kw_only=False, frozen=False, **rest):
    if cls is None:
        return lambda cls: dataclass(cls, init=init, kw_only=kw_only, frozen=frozen, **rest)
    declared = {}
    for base in reversed(cls.__mro__[1:-1]):
        declared.update(getattr(base, "__dataclass_fields__", {}))
    for each in _own_fields(cls, kw_only):
        declared[each.name] = each
    cls.__dataclass_fields__ = declared
    cls.__dataclass_params__ = types.SimpleNamespace(init=init, frozen=frozen, repr=rest.get("repr", True), eq=True)
    if init and "__init__" not in cls.__dict__:
        cls.__init__ = _initialiser(declared)
    if "__repr__" not in cls.__dict__:
        cls.__repr__ = _describe
    if "__eq__" not in cls.__dict__ and rest.get("eq", True):
        cls.__eq__ = _equals
    return cls


def fields(subject):
    return tuple([each for each in subject.__dataclass_fields__.values() if not each.is_argument])


def is_dataclass(subject):
    return hasattr(subject if isinstance(subject, type) else type(subject), "__dataclass_fields__")


def replace(instance, **changes):
    made = copy.copy(instance)
    for name, value in changes.items():
        object.__setattr__(made, name, value)
    if hasattr(type(made), "__post_init__") and len(fields(made)) == len(made.__dataclass_fields__):
        made.__post_init__()
    return made


def asdict(instance):
    if not _tracing.is_object(instance):
        return _tracing.unknown()
    values = {each.name: getattr(instance, each.name) for each in fields(instance)}
    return {name: asdict(each) if is_dataclass(each) else copy.copy(each) for name, each in values.items()}


def astuple(instance):
    return tuple(asdict(instance).values())
