import sys

import pytest

from audit.source.stack import call_with_room

resource = pytest.importorskip("resource")


def descend(depth):
    return depth and descend(depth - 1)


def page_faults_of_recursion():
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(500):
        descend(500)
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a thread's page faults")
def test_repeated_recursion_maps_no_new_memory():
    assert call_with_room(page_faults_of_recursion) < 250
