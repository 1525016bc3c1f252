import _tracing


class Queue:
    """Another thread may always have put something in."""

    _NEXT = 0

    def __init__(self, maxsize=0):
        self._items = []

    def put(self, item, block=True, timeout=None):
        self._items.append(item)

    def get(self, block=True, timeout=None):
        return self._items.pop(self._NEXT) if self._items else _tracing.unseen()

    def empty(self):
        return not self._items and not _tracing.unknown_int()

    def __getattr__(self, name):
        return lambda: _tracing.unknown_int()

    put_nowait = put
    get_nowait = get


class LifoQueue(Queue):
    _NEXT = -1


SimpleQueue = Queue
