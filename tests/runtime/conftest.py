import gc

import pytest


def pytest_collection_finish():
    # Otherwise every full collection walks the thousands of tests and ONNX's node cases again.
    gc.freeze()


@pytest.fixture(params=[1, 3], ids=["1 block", "3 blocks"])
def few_blocks(request, monkeypatch):
    """Caps the grid, so that a small input takes the paths that a large one takes on the whole device."""
    from runtime.cuda import calls, launch

    monkeypatch.setattr(launch, "MAX_BLOCKS", request.param)
    calls._warmed.cache_clear()
    yield request.param
    calls._warmed.cache_clear()
