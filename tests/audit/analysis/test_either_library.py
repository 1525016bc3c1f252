"""Uploads in code that runs on either NumPy or CuPy. Outside captured code only `sites` lists them."""

import pytest

import audit


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("xp.tile(array, 2)", []),
        ("cupy.tile(array, 2)", ["cupy.tile"]),
        ("xp.asarray(array)", ["cupy.asarray"]),
        ("xp = cupy if cupy.iscomplexobj(array) else np; xp.ones(3)[array]", ["cupy.ndarray.__getitem__"]),
        ("xp = module_of(array); xp.asarray(array)", []),
    ],
)
def test_an_array_that_is_annotated_as_numpy_is_uploaded_only_where_the_code_moves_it(
    tmp_path, monkeypatch, statement, expected
):
    monkeypatch.chdir(tmp_path)
    source = f"""
import cupy
import numpy as np
def module_of(array):
    return cupy if hasattr(array, "device") else np
def f(array: np.ndarray, xp):
    {statement}
"""
    (tmp_path / "main.py").write_text(source, encoding="utf-8")
    assert [site.api for site in audit.find_sites(tmp_path, jobs=1, cache=False)] == expected
