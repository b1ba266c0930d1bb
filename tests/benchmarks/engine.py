"""The native backend beside itself: quantized, in bf16, many at once, on more threads, in a run.

Run it as: ./dev verify engine
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tests.benchmarks.defaults import write_config
from tests.benchmarks.public_sets import GROUPS, Case
from tests.benchmarks.published import DATA, FASHION
from tests.benchmarks.workloads import (
    BINARY,
    Contender,
    Misses,
    bench,
    interleave,
    print_heading,
    print_row,
    run_checks,
    timed,
)
from tests.oracle.torch_model import ROOT

Keys = dict[str, Any]

ROUNDS = 5
# The epochs that take a few tenths of a second.
EPOCHS = {"cls1k": 5, "cls13k": 30, "mlp": 500, "lstm": 300, "lenet": 20, "fcn": 3}


@contextmanager
def trained(config: str, keys: Keys, *options: str, command: Sequence[str] = ()) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        words = [str(BINARY), *command, str(ROOT / "configs" / config), "--backend=cpu", *options]
        words += [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        subprocess.run([*words, f"--output={folder}"], capture_output=True, check=True)
        yield Path(folder)


def summary_of(folder: Path) -> Any:
    return json.loads((folder / "summary.json").read_text())


def epoch_seconds(folder: Path) -> float:
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return statistics.median(float(json.loads(line)["train_seconds"]) for line in lines)


def quantized() -> Misses:
    """Both stages of one run, for as many epochs."""
    print_heading("Workload", "A quantized step, in float steps")
    for name, epochs in EPOCHS.items():
        keys: Keys = {"training.training_epochs": epochs, "training.quantization_epochs": epochs}
        keys |= {"training.quantization": 1, "training.learning_rate": 1e-4}
        costs = []
        for _ in range(ROUNDS):
            with trained(f"bench/{name}.yaml", keys) as run:
                costs.append(epoch_seconds(run / "quantization") / epoch_seconds(run))
        print_row(name, statistics.median(costs))
        if statistics.median(costs) > 1.3:
            yield f"{name}'s quantized step costs over 1.3 float steps"


def mean_accuracy(config: str, keys: Keys, seeds: int) -> float:
    scores = []
    for seed in range(seeds):
        with trained(config, keys | {"training.seed": seed}) as run:
            scores.append(float(summary_of(run)["test"]["accuracy"]))
    return 100 * statistics.mean(scores)


def bf16() -> Misses:
    """The accuracies are means over seeds, of short runs."""
    fcn: Keys = {"training.model_name": "fcn", "training.batch_size": 16}
    resnet: Keys = {"training.model_name": "resnet18", "training.batch_size": 32}
    cases = {
        "fcn": (fcn, [1, 150], DATA / "JapaneseVowels", 1000, 5),
        "ResNet-18": (resnet, [3, 64, 64], FASHION, 600, 2),
    }
    print_heading("Model", "fp32, ms", "bf16, ms", "Gain", "Data", "fp32, %", "bf16, %")
    for name, (keys, shape, data, steps, seeds) in cases.items():
        generated = keys | {"dataset.synthetic": {"samples": 128, "shape": shape, "classes": 4}}
        if bench(generated | {"training.precision": "bf16"}, 1)[0]["compile_backend"] != "native":
            print("SKIPPED: the native backend has no bf16 on this CPU")
            return
        precisions = {each: {"training.precision": each} for each in ("fp32", "bf16")}
        contenders = {
            each: timed(generated | own, is_large=True) for each, own in precisions.items()
        }
        single, half = interleave(contenders, ROUNDS).values()
        real = keys | {"dataset.synthetic": None, "dataset.input_data_path": str(data)}
        real |= {"training.max_steps": steps, "training.validation_samples": 500}
        scores = [
            mean_accuracy("quickstart.yaml", real | own, seeds) for own in precisions.values()
        ]
        print_row(name, single, half, single / half, data.name, *scores)
        if single / half < 1.4 or scores[1] < scores[0] - 1:
            yield f"bf16 gains less than 1.4 times on {name}, or loses a point of accuracy"


def seconds_of(config: str, runs: Sequence[Keys], command: Sequence[str] = ()) -> float:
    start = time.perf_counter()
    for keys in runs:
        with trained(config, keys, command=command):
            pass
    return time.perf_counter() - start


def many() -> Misses:
    """Sixteen seeds, from start to exit."""
    print_heading(
        "Workload", "A sweep, s", "In a row, s", "Share", "On one thread each, s", "Share"
    )
    seeds = list(range(16))
    for name, epochs in (("mlp", 100), ("cls13k", 10)):
        keys: Keys = {"training.training_epochs": epochs, "dataset.split_factor": [0.8, 0.1, 0.1]}
        runs = [keys | {"training.seed": seed} for seed in seeds]
        sweep = keys | {"sweep.parameters": {"training.seed": seeds}}
        run = partial(seconds_of, f"bench/{name}.yaml")
        contenders: dict[str, Contender] = {
            "sweep": partial(run, [sweep], ["sweep"]),
            "row": partial(run, runs),
            "single": partial(run, [each | {"training.num_threads": 1} for each in runs]),
        }
        together, row, single = interleave(contenders, ROUNDS).values()
        print_row(name, together, row, together / row, single, together / single)
        if together > 0.6 * row:
            yield f"sixteen {name} runs side by side take over 0.6 of their time in a row"


def cores() -> Misses:
    """A phase ends in a barrier. The time outside all phases is one thread's."""
    print_heading("Workload", "Gain from all cores", "Threads", "Barriers a step", "Serial share")
    for name, epochs in EPOCHS.items():

        def profile(keys: Keys, name: str = name, epochs: int = epochs) -> tuple[float, ...]:
            keys = keys | {"training.training_epochs": epochs, "training.learning_rate": 1e-4}
            with trained(f"bench/{name}.yaml", keys, "--profile") as run:
                summary = summary_of(run)
            metrics = summary["plugin_metrics"]
            step = summary["train_seconds"] / summary["steps"]
            return (
                step,
                metrics["threads"],
                metrics["phases_in_a_step"],
                metrics["seconds_in_phases"],
            )

        rounds = [(profile({"training.num_threads": 1}), profile({})) for _ in range(ROUNDS)]
        gain = statistics.median(one[0] / every[0] for one, every in rounds)
        serial = statistics.median(1 - one[3] / one[0] for one, _ in rounds)
        print_row(name, gain, *rounds[0][1][1:3], f"{max(serial, 0):.1%}")
    yield from ()


def timed_run(case: Case, work: Path) -> tuple[float, float]:
    """The seconds of training and of all else, with nothing cached."""
    with tempfile.TemporaryDirectory(dir=work) as name:
        folder = Path(name)
        words = [str(BINARY), str(write_config(case.model, case.runs[0], folder)), "--backend=cpu"]
        words += [f"--output={folder / 'run'}", "--set=training.num_threads=auto"]
        environment = os.environ | {"TRAINHOST_CACHE": str(folder / "cache")}
        start = time.perf_counter()
        subprocess.run(words, env=environment, capture_output=True, check=True)
        seconds = time.perf_counter() - start
        training = float(json.loads((folder / "run/summary.json").read_text())["train_seconds"])
    return training, seconds - training


def whole() -> Misses:
    """The shortest config for each public set."""
    print_heading("Data", "Training, s", "All else, s")
    with tempfile.TemporaryDirectory() as work:
        for group in (name for name in GROUPS if name not in ("ucr", "literature")):
            for case in GROUPS[group](Path(work)):
                rounds = [timed_run(case, Path(work))]
                rounds += [
                    timed_run(case, Path(work)) for _ in range(4 if sum(rounds[0]) < 3 else 0)
                ]
                training, rest = map(statistics.median, zip(*rounds, strict=True))
                print_row(case.name, training, rest)
                if rest > training:
                    yield f"{case.name} spends more time around its training than in it"


if __name__ == "__main__":
    sys.exit(run_checks(__doc__, quantized, bf16, many, cores, whole))
