import pytest
import torch

pytest.register_assert_rewrite("tests.imports.parity")


@pytest.fixture(autouse=True)
def _own_folders_and_seed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINHOST_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
