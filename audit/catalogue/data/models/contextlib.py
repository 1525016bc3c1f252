import _tracing


class ContextDecorator:
    def __call__(self, function):
        def wrapper(*args, **kwargs):
            with self._again():
                return function(*args, **kwargs)

        wrapper.__wrapped__ = function
        return wrapper

    def _again(self):
        return self


class AbstractContextManager:
    def __enter__(self):
        return self


class _GeneratorManager(ContextDecorator):
    """`with` runs its block at the generator's `yield`. The two methods are for those who call them by name."""

    def __init__(self, start):
        self._start = start
        self._wrapped_generator = start()

    def _again(self):
        return _GeneratorManager(self._start)

    def __enter__(self):
        value, self._changes = _tracing.start_generator(self._wrapped_generator)
        return value

    def __exit__(self, *error):
        _tracing.undo(self._changes)


def contextmanager(function):
    def wrapper(*args, **kwargs):
        return _GeneratorManager(lambda: function(*args, **kwargs))

    wrapper.__wrapped__ = function
    return wrapper


asynccontextmanager = contextmanager


class nullcontext:
    def __init__(self, enter_result=None):
        self.enter_result = enter_result

    def __enter__(self):
        return self.enter_result

    def __exit__(self, *error):
        return None


class closing(nullcontext):
    def __exit__(self, *error):
        self.enter_result.close()


class suppress(nullcontext):
    def __init__(self, *types):
        self.enter_result = None
        self._suppressed_types = types


@contextmanager
def _entered(manager):
    """For what only `with` knows how to enter, such as a device."""
    with manager as value:
        yield value


class ExitStack(AbstractContextManager):
    def __init__(self):
        self._callbacks = []

    def enter_context(self, manager):
        if not hasattr(manager, "__enter__"):
            manager = _entered(manager)
        self.callback(manager.__exit__, None, None, None)
        return manager.__enter__()

    def callback(self, function, *args, **kwargs):
        self._callbacks.append(lambda: function(*args, **kwargs))
        return function

    def close(self):
        callbacks, self._callbacks = self._callbacks, []
        for callback in reversed(callbacks):
            callback()

    def __exit__(self, *error):
        self.close()
