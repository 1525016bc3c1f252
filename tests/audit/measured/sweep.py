"""Writes each row of `sweep/models.tsv` beside it, as a program that captures one call."""

import csv
from pathlib import Path

TABLE = Path(__file__).with_name("sweep") / "models.tsv"
PROGRAM = """\
import torch
{imports}


def main():
    {model}
    {inputs}
    with torch.no_grad():
        for _ in range(2):
            out = {call}
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = {call}
    graph.replay()
"""


def write_programs(folder):
    for row in csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        model = row["model"] and f"model = {row['model']}.cuda().eval()"
        (folder / f"{row['program']}.py").write_text(PROGRAM.format_map(row | {"model": model}), encoding="utf-8")


if __name__ == "__main__":
    write_programs(TABLE.parent)
