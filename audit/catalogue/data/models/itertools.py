import itertools

import _tracing


class chain:
    def __new__(cls, *iterables):
        return cls.from_iterable(iterables)

    @staticmethod
    def from_iterable(iterables):
        for iterable in iterables:
            yield from iterable


class count:
    def __init__(self, start=0, step=1):
        self.count, self.step = start - step, step

    def __iter__(self):
        return itertools.repeat(_tracing.unknown_int())

    def __next__(self):
        self.count += self.step
        return self.count


class cycle:
    def __init__(self, iterable):
        self.items, self.turn = list(iterable), 0

    def __iter__(self):
        yield from self.items
        yield from itertools.repeat(self.items[_tracing.unknown_int()])

    def __next__(self):
        item = self.items[self.turn]
        self.turn = (self.turn + 1) % len(self.items)
        return item


def islice(iterable, *bounds):
    yield from list(iterable)[slice(*bounds)]


def accumulate(iterable, function=lambda a, b: a + b, *, initial=None):
    if initial is not None:
        yield initial
    for item in iterable:
        initial = item if initial is None else function(initial, item)
        yield initial


def product(*iterables, repeat=1):
    rows = [()]
    for items in [list(each) for each in iterables] * repeat:
        rows = [(*row, item) for row in rows for item in items]
    return iter(rows)


def pairwise(iterable):
    items = list(iterable)
    return zip(items[:-1], items[1:], strict=False)  # noqa: RUF007


def zip_longest(*iterables, fillvalue=None):
    columns = [list(each) for each in iterables]
    for at in range(max([len(each) for each in columns])):
        yield tuple([each[at] if at < len(each) else fillvalue for each in columns])


def starmap(function, iterable):
    for arguments in iterable:
        yield function(*arguments)
