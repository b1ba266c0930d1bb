"""Trains every public data set with nothing tuned, and prints the table of docs/training.md.

Run it as: ./dev verify defaults
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.benchmarks.public_sets import GROUPS, Case, Keys
from tests.benchmarks.published import DATA, ROOT

LEAST_UCR_ACCURACY = 0.82
DEEP_ENSEMBLES_RMSE = {"uci-concrete": 6.03, "uci-energy": 2.09}


def write_config(model: str, keys: Keys, folder: Path) -> Path:
    config: dict[str, Keys] = {"training": {"model_name": model, "num_threads": 1}}
    for name, value in keys.items():
        section, key = name.split(".")
        config.setdefault(section, {})[key] = value
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder / "config.yaml"


def train(model: str, keys: Keys, work: Path, settings: list[str]) -> dict[str, Any]:
    """The run's headline, with its seconds from start to exit."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_config(model, keys, folder)
        command = [
            str(ROOT / "build/bin/trainhost"),
            "config.yaml",
            "--backend=cpu",
            "--output=run",
        ]
        start = time.monotonic()
        done = subprocess.run(
            command + [f"--set={setting}" for setting in settings],
            cwd=folder,
            env=os.environ | {"TRAINHOST_CACHE": str(work / "cache")},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        summary = json.loads((folder / "run/summary.json").read_text())
    return dict(summary["headline"], seconds=time.monotonic() - start)


def row(name: str, model: str, results: list[dict[str, Any]]) -> float:
    metric = statistics.mode(result["metric"] for result in results)
    results = [result for result in results if result["metric"] == metric]
    score, baseline, seconds = (
        statistics.mean(result[key] for result in results)
        for key in ("score", "baseline", "seconds")
    )
    form = ".1%" if metric == "accuracy" else ",.0f" if baseline > 1000 else ".3g"
    no_better = sum(result["verdict"] is not None for result in results)
    verdict = f"{no_better} of {len(results)}" if no_better else ""
    cells = [name, model, metric, format(score, form), format(baseline, form), verdict]
    print("|", " | ".join(cells), f"| {seconds:.1f} |", flush=True)
    return float(score)


def run_group(cases: list[Case], work: Path, settings: list[str]) -> list[str]:
    """Returns what misses its bound."""
    misses = []
    archive = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [
            [pool.submit(train, case.model, keys, work, settings) for keys in case.runs]
            for case in cases
        ]
        for case, futures in zip(cases, started, strict=True):
            results = [future.result() for future in futures]
            score = row(case.name, case.model, results)
            if score >= DEEP_ENSEMBLES_RMSE.get(case.name, float("inf")):
                misses.append(f"{case.name} does not beat Deep Ensembles")
            if case.name.startswith("ucr/"):
                archive += results
    if (
        archive
        and row(f"ucr, mean of {len(archive)}", cases[0].model, archive) < LEAST_UCR_ACCURACY
    ):
        misses.append(f"the UCR sets average under {LEAST_UCR_ACCURACY:.0%}")
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="(default: all)")
    parser.add_argument("--set", action="append", default=[], help="a key for every run")
    arguments = parser.parse_args()
    if not DATA.exists():
        sys.exit(f"{DATA} is missing; docs/performance.md says where the data goes")
    print("| Data | Model | Metric | Score | Baseline | Called no better | Seconds a run |")
    print("|---|---|---|---|---|---|---|")
    misses = []
    with tempfile.TemporaryDirectory() as name:
        for group in arguments.groups or GROUPS:
            misses += run_group(list(GROUPS[group](Path(name))), Path(name), arguments.set)
    for miss in misses:
        print("MISSED:", miss)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
