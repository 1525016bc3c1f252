"""Runs the examples of docs/reference/inference.md."""

import re
from pathlib import Path

import pytest

from audit.analysis.run import analyse
from audit.facts import Certainty
from audit.settings import Root, Settings

PAGE = Path(__file__).parents[3] / "docs/reference/inference.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
IMPORTS = "import dataclasses, torch, cupy, numpy as np; "
REVEAL = re.compile(r"reveal\((.*)\)  # (\w+)")
READINGS = {Certainty.CERTAIN: "device", Certainty.LIKELY: "tensor", Certainty.POSSIBLE: "doubtful"}


def sites_by_line(folder, example, probe):
    """With each `reveal` turned into a call of `probe`."""
    main, *others = re.split(r"# file: (\S+)\n", REVEAL.sub(rf"{probe}(\1)", example))
    files = {"main.py": f"{IMPORTS}\n{main}", **dict(zip(others[::2], others[1::2], strict=True))}
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    roots = (Root(function="main.py::step"),)
    facts = analyse(Settings(folder=str(folder), audited=tuple(files), importable=tuple(files), roots=roots))
    assert not facts.problems
    lines = files["main.py"].split("\n")
    return {
        site.place.line - 1: site.certainty
        for site in facts.sites
        if site.place.path == "main.py" and lines[site.place.line - 1][site.place.column - 1 :].startswith(probe)
    }


def revealed(folder, example):
    # Only an array is read by `int`, and all but host data is read by `asnumpy`.
    reads, downloads = (sites_by_line(folder, example, probe) for probe in ("int", "cupy.asnumpy"))
    return {
        line: READINGS[reads[line]] if line in reads else "unknown" if line in downloads else "host"
        for line in expected(example)
    }


def expected(example):
    return {line: found[2] for line, text in enumerate(example.split("\n"), 1) if (found := REVEAL.search(text))}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: re.search(r"def (\w+)", example)[1])
def test_an_example(tmp_path, example):
    assert revealed(tmp_path, example) == expected(example) != {}


def test_a_wrong_word_is_noticed(tmp_path):
    example = "def f():\n    reveal(cupy.zeros(1))  # host\n"
    assert revealed(tmp_path, example) != expected(example)
