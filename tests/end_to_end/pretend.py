"""The pretend GPU of tests/plugins/pretend, which computes with the CPU's native backend."""

from tests.end_to_end.program import BUILD

PRETEND = BUILD / "tests/pretend/libtrainhost_pretend.so"
ON_PRETEND = ("--backend", PRETEND)


def options(plugin="pretend", **values):
    return {f"plugins.{plugin}.{name}": value for name, value in values.items()}
