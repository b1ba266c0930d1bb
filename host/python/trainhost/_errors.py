"""The exceptions, one for each exit code of the command, whose words they have."""


class Error(Exception):
    """Anything that trainhost raises. By itself, an unexpected failure such as a full disk."""


class InputError(Error, ValueError):
    """The arguments, the config or the data are wrong."""


class BackendError(Error):
    """The plugin is missing, or has failed."""


class RefusedError(Error):
    """The run does not fit this machine's memory, or the model does not fit its target."""


class DivergedError(Error):
    """The loss or a weight became NaN or infinite."""


class TrainhostWarning(UserWarning):
    """What the command would print as a warning."""


BY_EXIT_CODE: dict[int, type[Error]] = {
    1: Error,
    2: InputError,
    3: BackendError,
    4: RefusedError,
    5: DivergedError,
}
