import dataclasses
import functools
import types

import _tracing


class _empty:
    pass


class Parameter:
    empty = _empty
    POSITIONAL_ONLY = "only"
    POSITIONAL_OR_KEYWORD = "positional"
    VAR_POSITIONAL = "*"
    KEYWORD_ONLY = "keyword"
    VAR_KEYWORD = "**"

    def __init__(self, name, kind, default=_empty, annotation=_empty):
        self.name = name
        self.kind = kind
        self.default = default
        self.annotation = annotation


class Signature:
    empty = _empty

    def __init__(self, parameters=(), return_annotation=_empty):
        self.parameters = {each.name: each for each in parameters}
        self.return_annotation = return_annotation

    def replace(self, parameters=None, **rest):
        return Signature(self.parameters.values() if parameters is None else parameters)

    def bind(self, *args, **kwargs):
        arguments = dict(zip(self.parameters, args, strict=False), **kwargs)

        def apply_defaults():
            for name, each in self.parameters.items():
                if each.default is not _empty:
                    arguments.setdefault(name, each.default)

        return types.SimpleNamespace(arguments=arguments, args=args, kwargs=kwargs, apply_defaults=apply_defaults)

    bind_partial = bind


def unwrap(function):
    return (
        unwrap(function.__wrapped__) if _tracing.is_known(function) and hasattr(function, "__wrapped__") else function
    )


def _parameters(subject):
    if not _tracing.is_known(subject):
        return None
    if isinstance(subject, type):
        return _without_first(_parameters(subject.__init__))
    if isinstance(subject, types.MethodType):
        return _without_first(_parameters(subject.__func__))
    if isinstance(subject, functools.partial):
        return _parameters(subject.func)
    subject = unwrap(subject)
    if not isinstance(subject, types.FunctionType):
        return (
            _parameters(subject.__call__) if isinstance(getattr(subject, "__call__", None), types.MethodType) else None
        )
    if hasattr(subject, "_fields"):
        defaults = {
            name: _empty if each.default is dataclasses.MISSING else each.default
            for name, each in subject._fields.items()
        }
        return [Parameter(name, "positional", each) for name, each in {"self": _empty, **defaults}.items()]
    return [Parameter(*each) for each in _tracing.parameters(subject, _empty)]


def _without_first(parameters):
    return parameters and (parameters if parameters[0].kind == "*" else parameters[1:])


def signature(subject, **options):
    parameters = _parameters(subject) if _tracing.is_known(subject) else None
    return _tracing.unknown() if parameters is None else Signature(parameters)


def get_annotations(subject, **options):
    return dict.fromkeys(getattr(subject, "__annotations__", ()), _tracing.unknown())


def getfullargspec(subject):
    parameters = _parameters(getattr(subject, "__func__", subject)) or []
    names = {
        kind: [each.name for each in parameters if each.kind == kind] for kind in ("positional", "*", "keyword", "**")
    }
    return types.SimpleNamespace(
        args=names["positional"],
        varargs=(names["*"] or [None])[0],
        varkw=(names["**"] or [None])[0],
        kwonlyargs=names["keyword"],
        defaults=tuple([each.default for each in parameters if each.default is not _empty]),
    )
