from pathlib import Path

from audit import limits

PAGE = Path(__file__).parents[3] / "docs/reference/limits.md"


def test_the_manual_has_the_tables_of_budgets():
    """To bring it up to date, paste the output of `python -m audit.limits`."""
    for table in limits.tables():
        assert table in PAGE.read_text()
