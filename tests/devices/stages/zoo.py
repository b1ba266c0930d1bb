"""Every model of the zoo, twice, in the device's default backend and in any fused one."""

from collections import Counter
from pathlib import Path

from tests.benchmarks.workloads import Misses, print_heading, print_row
from tests.devices.stages.host import Host, Run, RunError
from tests.end_to_end.program import training
from tests.oracle.layer_cases import write_zoo_data
from tests.oracle.torch_model import ROOT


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


def is_fusable(model: Path) -> bool:
    lacking = ("2d", "lstm", "op: gru", "attention", "trend_filters", "sequence_labeling")
    return not any(word in model.read_text() for word in lacking)


def zoo(host: Host) -> Misses:
    files = [
        f for f in sorted((ROOT / "configs/models").iterdir()) if "same_as" not in f.read_text()
    ]
    options = training(training_epochs=8, learning_rate=1e-4)
    jobs = {f: write_zoo_data(f, host.folder / f"{f.stem}.npz", 32) | options for f in files}
    cases = list(jobs.items())
    if "fused" in host.backends:
        cases += [(f, k | training(compile_backend="fused")) for f, k in cases if is_fusable(f)]
    runs = list(host.train_all(keys for _, keys in cases for _ in range(2)))
    passed: Counter[str] = Counter()
    for (file, keys), first, second in zip(cases, runs[::2], runs[1::2], strict=True):
        if fault := fault_of(first, second):
            yield f"{file.stem} in {keys.get('training.compile_backend', 'the default')}: {fault}"
        elif isinstance(first, Run):
            passed[first.summary["compile_backend"]] += 1
    print_heading("Backend", "Models that learn, and repeat bit for bit")
    for backend, count in passed.items():
        print_row(backend, f"{count} of {len(files)}")
