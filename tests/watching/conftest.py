from tests.end_to_end.conftest import trainhost

__all__ = ["trainhost"]
