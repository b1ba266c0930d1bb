"""Every model of the zoo, twice, in the device's default backend."""

from collections import Counter
from pathlib import Path

import numpy as np

from tests.benchmarks.workloads import Misses, print_heading, print_row
from tests.devices.stages.host import Host, Keys, Run, RunError, training
from tests.oracle.torch_model import ROOT


def write_job(file: Path, folder: Path) -> Keys:
    shape = [1, 32, 32] if "2d" in file.read_text() else [2, 256]
    random = np.random.default_rng(0)
    x, y = random.normal(size=(32, *shape)), random.normal(size=(32, 2))
    data = folder / f"{file.stem}.npz"
    if "AD_" in file.stem:
        task = "anomaly_detection"
        np.savez(data, x=x)
    else:
        task = "regression"
        np.savez(data, x=x, y=y)
    keys = {"dataset.input_data_path": str(data), "common.task_type": task}
    return keys | training(model_name=file.stem, training_epochs=8, learning_rate=1e-4)


def fault_of(first: Run | RunError, second: Run | RunError) -> str | None:
    if isinstance(first, RunError):
        return str(first)
    if isinstance(second, RunError):
        return str(second)
    if not min(first.losses[1:]) < first.losses[0]:
        return "its loss does not fall"
    if first.weights_file.read_bytes() != second.weights_file.read_bytes():
        return "a second run gives other weights"
    return None


def zoo(host: Host) -> Misses:
    files = [
        f for f in sorted((ROOT / "configs/models").iterdir()) if "same_as" not in f.read_text()
    ]
    jobs = [write_job(file, host.folder) for file in files]
    runs = list(host.train_all(jobs * 2))
    passed: Counter[str] = Counter()
    for file, first, second in zip(files, runs[: len(jobs)], runs[len(jobs) :], strict=True):
        if fault := fault_of(first, second):
            yield f"{file.stem}: {fault}"
        elif isinstance(first, Run):
            passed[first.summary["compile_backend"]] += 1
    print_heading("Backend", "Models that learn, and repeat bit for bit")
    for backend, count in passed.items():
        print_row(backend, f"{count} of {len(files)}")
