import pytest

from tests.audit.end_to_end.harness import Project


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    """An empty repository, which is the working directory."""
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Project(folder, capsys)
