import enum
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ._reporting import Reporter

class IfTaken(enum.Enum):
    refuse = 0
    overwrite = 1
    resume = 2

class ExportFormat(enum.Enum):
    onnx = 0
    c = 1
    tflite = 2
    arduino = 3
    zephyr = 4
    npu = 5

class Options:
    def __init__(self, backend: str, plugin_dirs: list[str], allow_programs: bool, /) -> None: ...

class Data:
    @overload
    def __init__(self, path: Path, /) -> None: ...
    @overload
    def __init__(
        self, x: NDArray[Any], y: NDArray[Any] | list[str] | None, y_shape: Sequence[int], /
    ) -> None: ...
    @overload
    def __init__(self, columns: Sequence[tuple[str, NDArray[Any] | list[str]]], /) -> None: ...

def train(
    file: Path | None,
    yaml: str,
    data: Data | None,
    options: Options,
    output: Path | str,
    overrides: list[str],
    if_taken: IfTaken,
    profile: bool,
    reporter: Reporter,
    /,
) -> Path: ...
def search(
    file: Path | None,
    yaml: str,
    data: Data | None,
    options: Options,
    output: Path | str,
    overrides: list[str],
    if_taken: IfTaken,
    seconds: float,
    candidates: int | None,
    reporter: Reporter,
    /,
) -> Path: ...
def sample_shape(
    file: Path | None, yaml: str, data: Data | None, options: Options, overrides: list[str], /
) -> list[int]: ...
def write_model(path: Path, graph: str, tensors: dict[str, NDArray[np.float32]], /) -> None: ...
def read_tensors(path: Path, /) -> tuple[dict[str, str], dict[str, NDArray[np.float32]]]: ...

class Model:
    def __init__(
        self,
        run: Path,
        options: Options,
        use_float: bool,
        overrides: list[str],
        reporter: Reporter,
        /,
    ) -> None: ...
    @property
    def task(self) -> str: ...
    @property
    def columns(self) -> tuple[list[str], list[str]]: ...
    def predict(
        self, data: Data, future: bool, reporter: Reporter, /
    ) -> tuple[list[str], int, NDArray[np.float64], NDArray[np.int64]]: ...
    def evaluate(self, data: Data, reporter: Reporter, /) -> str: ...
    def evaluate_stream(self, recording: Path, events: Path, reporter: Reporter, /) -> str: ...
    def export(
        self,
        kind: ExportFormat,
        output: Path | str,
        overwrite: bool,
        embed_samples: bool,
        prefix: str,
        reporter: Reporter,
        /,
    ) -> Path: ...
