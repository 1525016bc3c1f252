"""A trace runs a coroutine where it is made, so these are given results."""


def run(result, **options):
    return result


def gather(*results, **options):
    return list(results)
