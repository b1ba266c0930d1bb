import pytest

from tests.end_to_end.program import Program


@pytest.fixture
def command(tmp_path):
    return Program(tmp_path)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINHOST_CACHE", str(tmp_path / "cache"))
