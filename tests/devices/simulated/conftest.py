import pytest

from tests.devices.simulated.gpu import Gpu


@pytest.fixture
def gpu(tmp_path):
    return Gpu(tmp_path)
