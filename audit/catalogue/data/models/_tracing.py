"""What the other models share. The names that are not defined here are the trace's own natives."""

import copy

import _tracing
import torch


class Transparent:
    """A decorator or a context manager that changes nothing that matters here."""

    def __call__(self, function):
        return function

    def __enter__(self):
        return self

    def __exit__(self, *error):
        return None


class Setting(Transparent):
    """Sets something for a `with` block, or for each call of a function that it decorates."""

    def __init__(self, name, value):
        self.name = name
        self.value = value

    def __enter__(self):
        self.before = _tracing.swap(self.name, self.value)

    def __exit__(self, *error):
        _tracing.swap(self.name, self.before)

    def __call__(self, function):
        def wrapper(*args, **kwargs):
            with type(self)(self.name, self.value):
                return function(*args, **kwargs)

        if isinstance(function, type):
            return function
        wrapper.__wrapped__ = function
        wrapper.__name__ = getattr(function, "__name__", "")
        return wrapper


def _read_sizes(grid):
    for size in grid if _tracing.is_known(grid) and isinstance(grid, tuple) else ():
        if _tracing.is_known(size) and hasattr(size, "ndim"):
            int(size)


class Kernel:
    """It runs on the GPU, so its body is not host code."""

    def __init__(self, *args, **kwargs):
        pass

    def __getitem__(self, grid):
        _read_sizes(grid(_tracing.unknown()) if hasattr(grid, "__code__") else grid)
        return self

    def __getattr__(self, name):
        return self

    def __call__(self, *args, **kwargs):
        if len(args) == 1 and callable(args[0]):
            return self
        _tracing.launch((), args, kwargs)
        return _tracing.result_like(args)


class Graphed:
    """A callable that is captured when it is first called, after a warm-up, and replayed from then on."""

    def __init__(self, function, maker="capture", clones=False):
        self.__wrapped__ = function
        self._maker = maker
        self._clones = clones
        self._where = _tracing.wrap(self)

    def __getattr__(self, name):
        return getattr(self.__wrapped__, name)

    def __get__(self, instance, owner):
        return _tracing.bind(self, instance)

    def _run(self, args, kwargs):
        with Setting("compiling", self._maker == "compiler"):
            return self.__wrapped__(*args, **kwargs)

    def _record(self, args, kwargs, backward=False):
        self._run(args, kwargs)
        with Setting("torch stream", torch.cuda.Stream()):
            graph = _tracing.begin_capture(_tracing.current("torch stream"), self._maker, wrapped=self._where)
            result = self._run(args, kwargs)
            for output in (result if isinstance(result, tuple | list) else [result]) if backward else ():
                if hasattr(output, "backward"):
                    torch.autograd.grad(output, ())
            _tracing.end_capture(result)
        return graph, result, args, kwargs

    def _key(self, args, kwargs):
        return _tracing.outline((args, tuple(kwargs.items()))) if self._maker == "compiler" else 0

    def _start_generation(self, graph):
        """A compiler's graphs share their memory. In inference each call takes all of it back, before it reads."""
        pool = self if torch.is_grad_enabled() else Graphed
        earlier = _tracing.recall(pool, "graphs") or ()
        for each in earlier:
            if pool is Graphed or each is not graph:
                _tracing.replay(each)
        _tracing.recall(pool, "graphs", (*[each for each in earlier if each is not graph], graph))

    def __call__(self, *args, **kwargs):
        if _tracing.is_recording():
            return self._run(args, kwargs)
        key = self._key(args, kwargs)
        graph, result = (_tracing.recall(self, key) or _tracing.recall(self, key, self._record(args, kwargs)))[:2]
        if self._maker == "compiler":
            self._start_generation(graph)
        _tracing.launch((), args, kwargs)
        _tracing.replay(graph)
        return copy.deepcopy(result) if self._clones else result


class Stream:
    """Two objects with the same `handle` are one stream."""

    def __init__(self, *args, **kwargs):
        self.handle = self

    @classmethod
    def adopt(cls, handle):
        stream = cls()
        stream.handle = handle
        return stream

    def __eq__(self, other):
        return self.handle is getattr(other, "handle", None)


def keep_class(cls, func, types, args=(), kwargs=None):
    """What `Tensor.__torch_function__` does."""
    with Setting("no torch function", True):
        result = func(*args, **(kwargs or {}))
    return result.as_subclass(cls) if isinstance(result, torch.Tensor) and not isinstance(result, cls) else result


def custom_operator(*args, **kwargs):
    """Any of the calls that tie an operator's name to a function, given now or by decoration."""
    values = [*args, *kwargs.values()]
    names = [each for each in values if isinstance(each, str)]

    def register(function):
        if names and not {"Meta", "CPU", "cpu"}.intersection(names):
            _tracing.register_operator(names[0], function)
        return CustomOperator(function)

    functions = [each for each in values if callable(each) and not isinstance(each, type) and hasattr(each, "__code__")]
    return register(functions[0]) if functions else register


class CustomOperator:
    def __init__(self, function):
        self.__wrapped__ = function
        self._backward = None

    def register_autograd(self, backward, **rest):
        self._backward = backward

    def __call__(self, *args, **kwargs):
        result = self.__wrapped__(*args, **kwargs)
        if self._backward is not None:
            output = result[0] if isinstance(result, tuple) else result
            _tracing.on_backward(output, lambda gradient: self._backward(_tracing.unknown(), gradient))
        return result

    def __getattr__(self, name):
        return lambda *args, **kwargs: args[0] if args and callable(args[0]) else Transparent()


class Variables:
    """A module's `__dict__`."""

    def __init__(self, owner):
        self._owner = owner

    def __getitem__(self, name):
        return getattr(self._owner, name)

    def __setitem__(self, name, value):
        setattr(self._owner, name, value)

    def __contains__(self, name):
        return hasattr(self._owner, name)

    def get(self, name, default=None):
        return self[name] if name in self else default  # noqa: SIM401

    def update(self, entries=(), **more):
        for name, value in dict(entries, **more).items():
            self[name] = value

    def keys(self):
        return _tracing.own_names(self._owner)

    def __iter__(self):
        return iter(self.keys())

    def items(self):
        return [(name, self[name]) for name in self.keys() if name in self]

    def values(self):
        return [value for _, value in self.items()]


class ClassVariables(Variables):
    """A class's `__dict__`."""

    def __contains__(self, name):
        return name in self.keys() or (name == "__annotations__" and bool(self._owner.__annotations__))

    def __getitem__(self, name):
        return (
            self._owner.__annotations__ if name == "__annotations__" else _tracing.own_member(self._owner, name, None)
        )


class Code:
    def __init__(self, function):
        parameters = _tracing.parameters(function, None)
        named = [each for each in parameters if "*" not in each[1]]
        self.co_argcount = len([each for each in named if each[1] == "positional"])
        self.co_kwonlyargcount = len(named) - self.co_argcount
        self.co_varnames = tuple([each[0] for each in named] + [each[0] for each in parameters if "*" in each[1]])
        self.co_name = function.__name__
        self.function = function

    def replace(self, **changes):
        return self if all(name.endswith("name") for name in changes) else _tracing.unknown()

    def __getattr__(self, name):
        return _tracing.unknown()


def until(function, sentinel):
    while (item := function()) != sentinel:
        yield item
