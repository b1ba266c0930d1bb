import pytest


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run every case of the sampled tests")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--whole"):
        return
    seen = {}
    for item in items:
        is_left_out = item.get_closest_marker("long") is not None
        if marker := item.get_closest_marker("sampled"):
            index = seen[item.function] = seen.get(item.function, -1) + 1
            is_left_out = index % marker.args[0] != 0
        if is_left_out:
            item.add_marker(pytest.mark.skip("not in the sample; ./dev verify tests runs it"))
