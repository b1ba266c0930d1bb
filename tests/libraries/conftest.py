from tests.imports.conftest import _own_folders_and_seed  # noqa: F401
