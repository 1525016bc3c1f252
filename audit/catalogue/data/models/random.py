import random as _library  # Under its own name, it would hide the function `random.random`.

import _tracing


def shuffle(items):
    if _tracing.is_recording():
        items[:] = [items[_library.randrange(len(items))] for _ in items]


class Random:
    def __init__(self, seed=None):
        pass

    def __getattr__(self, name):
        return getattr(_library, name)


SystemRandom = Random
