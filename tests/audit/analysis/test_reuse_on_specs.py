"""The specs use every kind of value and event, so a sample of them shows that each can be stored and reused."""

import random
from pathlib import Path

import pytest

from audit.analysis.driver import archive
from audit.analysis.driver.runner import Runner
from audit.cli import main
from benchmarks.random_edits import Editor
from tests.audit.specs import spec as specs

SPECS_PER_PAGE = 2
EDITS = 3


def check_edits(spec, folder, capsys, seed=0):
    def output(*flags):
        return main(["check", "--format", "json", *spec.arguments, *flags]), capsys.readouterr()

    with specs.inside(spec, folder):
        output()
        editor, done = Editor(Path.cwd(), sorted(Path.cwd().rglob("*.py")), [], seed), []
        for _ in range(EDITS):
            done.append(editor.edit())
            assert output() == output("--no-cache"), (spec.name, done)


@pytest.fixture(autouse=True)
def nothing_is_unwritable(monkeypatch):
    monkeypatch.setattr("audit.analysis.run._perform", Runner().perform)
    monkeypatch.setattr(archive, "_UNWRITABLE", ())


@pytest.mark.exhaustive
@pytest.mark.parametrize("page", specs.PAGES, ids=lambda page: page.stem)
def test_edited_specs_print_the_same_with_the_cache(page, tmp_path, capsys):
    found = specs.read(page)
    for number, spec in enumerate(random.Random(0).sample(found, min(SPECS_PER_PAGE, len(found)))):
        check_edits(spec, tmp_path / str(number), capsys, seed=number)
