"""The pretend GPU of tests/plugins/pretend, which computes with the CPU's native backend."""

from tests.end_to_end.program import BUILD, training

PRETEND = BUILD / "tests/pretend/libtrainhost_pretend.so"
ON_PRETEND = ("--backend", PRETEND)
# A run that should take even a CPU with wide vectors minutes, and that stops after its first epoch.
LONG = training(training_epochs=10**8, stop_when="loss > 0")


def options(plugin="pretend", **values):
    return {f"plugins.{plugin}.{name}": value for name, value in values.items()}
