"""The outside programs that the checks on emulated devices need."""

import shutil

import pytest


def require_tools(*tools, page):
    for tool in tools:
        if shutil.which(tool) is None:
            pytest.fail(f"this check needs {tool}: see {page}")
