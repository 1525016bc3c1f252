def enumerate(iterable, start=0):
    start = start if isinstance(start, int) else int(start)
    for item in iterable:
        yield start, item
        start += 1


def map(function, *iterables):
    if len(iterables) == 1:
        for item in iterables[0]:
            yield function(item)
    else:
        for items in zip(*iterables, strict=False):
            yield function(*items)


def filter(function, iterable):
    for item in iterable:
        if item if function is None else function(item):
            yield item


def any(iterable):
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


def all(iterable):
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def sum(iterable, start=0):
    for item in iterable:
        start = start + item
    return start
