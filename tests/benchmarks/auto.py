"""Runs `trainhost auto` on the public data beside its peers, and prints the table of docs/auto.md.

Run it as: ./dev verify auto

The search's settings may be tuned on the sets that `is_for_tuning` names, which `--tuning` runs
alone. The others are reported apart.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tests.benchmarks import auto_peers, public_sets
from tests.benchmarks.public_sets import FEATURES, Keys
from tests.benchmarks.published import DATA, ROOT
from tests.benchmarks.real_data import error_share, read_table

ARCHIVES = sorted((DATA / "ucr").glob("*.tar.xz"))
CHIP = {"common.target_flash": "32KiB", "common.target_ram": "16KiB"}
ETTH1_MSE = {96: 0.375, 720: 0.43}
TABLE_FOLDS = (1, 2)  # of five


def name_of(file: Path) -> str:
    return file.name.partition(".")[0]


def is_for_tuning(name: str) -> bool:
    every_other = [name_of(file) for file in ARCHIVES[::2]]
    others = ("titanic", "houses", "adult", "ETTh1", "chest-accelerometer", "spoken-digits")
    return name in (*every_other, *others)


@dataclass
class Bench:
    work: Path
    is_tuning: bool
    misses: list[str] = field(default_factory=list)
    time_shares: list[float] = field(default_factory=list)

    def wants(self, name: str) -> bool:
        return is_for_tuning(name) or not self.is_tuning

    def run(
        self, keys: Keys, seconds: float | None = None, profiles: bool = False
    ) -> dict[str, Any] | None:
        """A search, or without `seconds` a plain run. None if its model does not suit or fit."""
        folder = Path(tempfile.mkdtemp(dir=self.work))
        config: dict[str, Keys] = {}
        for name, value in keys.items():
            section, key = name.split(".")
            config.setdefault(section, {})[key] = value
        (folder / "config.yaml").write_text(json.dumps(config))
        words = (
            ["auto", f"--time={seconds}"]
            if seconds
            else ["--backend=cpu", *["--profile"] * profiles]
        )
        start = time.monotonic()
        done = subprocess.run(
            [ROOT / "build/bin/trainhost", *words, "config.yaml", "--output=run"],
            cwd=folder,
            env=os.environ | {"TRAINHOST_CACHE": str(self.work / "cache")},
            capture_output=True,
            text=True,
            check=False,
        )
        taken = time.monotonic() - start
        if done.returncode in (2, 4) and not seconds:
            return None
        if done.returncode != 0:
            sys.exit(done.stderr)
        if seconds:
            self.time_shares.append(taken / seconds)
            name = Path(keys["dataset.input_data_path"]).name
            print(f"{name} took {taken:.1f} of {seconds} s", file=sys.stderr, flush=True)
        summary = json.loads((folder / "run/summary.json").read_text())
        return dict(summary, seconds=taken, splits=pd.read_csv(folder / "run/splits.csv"))

    def result(
        self, keys: Keys, seconds: float | None = None, profiles: bool = False
    ) -> dict[str, Any]:
        return self.run(keys, seconds, profiles) or sys.exit(f"this was refused: {keys}")

    def row(self, work: str, own: str, peers: str, is_met: bool | None = None) -> None:
        if is_met is False:
            self.misses.append(work)
        print(f"| {work} | {f'**{own}**' if is_met is False else own} | {peers} |", flush=True)

    def groups(self, names: list[str]) -> Iterator[tuple[str, list[str]]]:
        yield "for tuning", [name for name in names if is_for_tuning(name)]
        if not self.is_tuning:
            yield "apart", [name for name in names if not is_for_tuning(name)]
            yield "in all", names


def ucr(bench: Bench) -> None:
    published = pd.read_csv(DATA / "ucr/published.csv", index_col="set")
    scores = {}
    for file in ARCHIVES:
        if bench.wants(name := name_of(file)):
            scores[name] = bench.result(public_sets.data(file), 30)["headline"]["score"]
            print(f"{name} {scores[name]:.1%}", file=sys.stderr, flush=True)
    for group, names in bench.groups(list(scores)):
        own, theirs = statistics.mean(scores[name] for name in names), published.loc[names].mean()
        peers = ", ".join(f"{peer} {theirs[peer]:.1%}" for peer in ("HIVE-COTE 2", "MiniRocket"))
        is_met = bool(own >= theirs["HIVE-COTE 2"]) if group == "in all" else None
        bench.row(f"UCR, {len(names)} sets {group}", f"{own:.1%}", f"Published: {peers}", is_met)


def minirocket(bench: Bench) -> None:
    """Both fit, and predict the test. The whole command also reads files, and writes the run's."""
    threads = os.cpu_count() or 1
    auto_peers.aeon_minirocket(ARCHIVES[0], threads)  # compiles it
    ours, theirs = [], []
    for file in ARCHIVES:
        keys = public_sets.data(file) | {"training.model_name": "minirocket"}
        runs = [bench.result(keys) for _ in range(3)]
        profiles = [bench.result(keys, profiles=True)["profile"]["phases"] for _ in range(3)]
        work = min(
            sum(each["seconds"] for each in phases if each["name"] in ("compile", "fit", "test"))
            for phases in profiles
        )
        ours.append((runs[0]["headline"]["score"], work, min(run["seconds"] for run in runs)))
        theirs.append(min(auto_peers.aeon_minirocket(file, threads) for _ in range(3)))
    (own, seconds, whole), (peer, peer_seconds) = np.mean(ours, 0), np.mean(theirs, 0)
    bench.row("MiniRocket, accuracy", f"{own:.1%}", f"aeon {peer:.1%}", bool(own >= peer))
    gain = peer_seconds / seconds
    speed = f"{1000 * seconds:.0f}, {gain:.1f} times as fast"
    bench.row("MiniRocket, ms a set", speed, f"aeon {1000 * peer_seconds:.0f}", bool(gain >= 3))
    bench.row("MiniRocket, ms for the whole command", f"{1000 * whole:.0f}", "")


def table_scores(bench: Bench, keys: Keys) -> tuple[str, float, float, float]:
    summary = bench.result(keys, 30)
    target = keys.get("dataset.label_column", "14")
    table = read_table(keys["dataset.input_data_path"], target != "14")
    if "testing.test_data" in keys:
        training, test = table, read_table(keys["testing.test_data"], False)
        test[target] = test[target].str.rstrip(".")
    else:
        splits = summary["splits"]
        training, test = (
            table.iloc[splits.first_row[splits.split == part] - splits.first_row.min()]
            for part in ("training", "test")
        )
    metric = summary["headline"]["metric"]
    assert len(test) == summary["test"]["samples"]
    return (
        metric,
        summary["headline"]["score"],
        *auto_peers.table_peers(training, test, target, metric == "rmse"),
    )


def tables(bench: Bench) -> None:
    shares = {}
    for case in public_sets.tables(bench.work):
        if not bench.wants(case.name):
            continue
        folds = [{"dataset.folds": 5, "dataset.fold": fold} for fold in TABLE_FOLDS]
        splits = [{}] if "testing.test_data" in case.runs[0] else folds
        results = [table_scores(bench, case.runs[0] | split) for split in splits]
        metric = results[0][0]
        own, trees, linear = np.mean([result[1:] for result in results], 0)
        shares[case.name] = max(error_share(metric, own, peer) for peer in (trees, linear))
        form = ".1%" if metric == "accuracy" else ",.0f" if own > 1000 else ".3g"
        peers = f"Boosted trees {trees:{form}}, linear {linear:{form}}"
        bench.row(f"{case.name}, {metric}", format(own, form), peers)
    for group, names in bench.groups(list(shares)):
        mean = statistics.geometric_mean(shares[name] for name in names)
        is_met = mean <= 1 if group == "in all" else None
        bench.row(
            f"Error on {len(names)} tables {group}", f"{mean:.2f}", "The better peer 1", is_met
        )


def forecasts(bench: Bench) -> None:
    months = public_sets.data(DATA / "ETTh1/ETTh1.csv", split_rows=[8640, 2880, 2880])
    for horizon, most in ETTH1_MSE.items():
        summary = bench.result(months | {f"{FEATURES}.forecast_horizon": horizon}, 120)
        error = summary["test"]["mse_normalized"]
        bench.row(f"ETTh1, horizon {horizon}, MSE", f"{error:.3f}", f"Aim {most}", error <= most)


def best_of_zoo(bench: Bench, keys: Keys, models: list[Keys]) -> tuple[float, str]:
    """By the test score itself, each with its default recipe and 8 bits."""
    keys = keys | CHIP | {"dataset.split_factor": [1, 0, 0], "training.num_threads": 1}
    keys |= {"training.quantization": 1, "training.auto_quantization": False}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = list(pool.map(lambda model: bench.run(keys | model), models))
    return max(
        (run["headline"]["score"], run["model"] + " at half its width" * ("model.width" in model))
        for model, run in zip(models, runs, strict=True)
        if run
    )


def chips(bench: Bench) -> None:
    """A third of the files, people or speakers are the test."""
    zoo = {file.stem: file.read_text() for file in sorted((ROOT / "configs/models").glob("*.yaml"))}
    small: list[Keys] = [{"training.model_name": name} for name in zoo if name.startswith("CLS_")]
    for_series: list[Keys] = small + [
        {"training.model_name": name} for name in ("mlp", "gru", "tcn", "lite")
    ]
    # No model for sound fits as it is, so they are halved, and those for series read the cepstra.
    cepstra = [{"op": "reshape", "shape": ["$channels * $height", "$length"]}, "transpose"]
    for_sound: list[Keys] = [model | {"model.front": cepstra} for model in small]
    for_sound += [
        {"training.model_name": name, "model.width": 0.5}
        for name, text in zoo.items()
        if "2d" in text or name == "mlp"
    ]
    chest, digits = (next(sets(bench.work)) for sets in (public_sets.people, public_sets.digits))
    cases = {
        "ceiling-fan": (public_sets.data(DATA / "ceiling-fan"), for_series),
        chest.name: (chest.runs[0], for_series),
        digits.name: (digits.runs[0], for_sound),
    }
    for name, (keys, models) in cases.items():
        if not bench.wants(name):
            continue
        keys = keys | {"dataset.folds": 3}
        # The search works out the task and the frames itself.
        summary = bench.result(
            {key: value for key, value in keys.items() if key.startswith("dataset.")} | CHIP, 120
        )
        own, sizes = summary["headline"]["score"], summary["target"]["quantized"]
        best, model = best_of_zoo(bench, keys, models)
        peers = f"{model} {best:.1%}"
        if name == chest.name:
            forest = auto_peers.forest_on_frames(
                Path(keys["dataset.input_data_path"]), summary["splits"], 128
            )
            best, peers = max(best, forest), f"{peers}, a random forest {forest:.1%}"
        taken = f"{sizes['flash_bytes'] / 1024:.1f} and {sizes['ram_bytes'] / 1024:.1f} KiB"
        is_met = summary["target"]["fits"] and own >= best
        bench.row(f"{name}, quantized", f"{own:.1%} in {taken}", peers, is_met)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (ucr, minirocket, tables, forecasts, chips)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="(default: all)")
    parser.add_argument("--tuning", action="store_true", help="only the sets that are for tuning")
    arguments = parser.parse_args()
    if not DATA.exists():
        sys.exit(f"{DATA} is missing; docs/performance.md says where the data goes")
    print("| Work | trainhost | Beside it |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), arguments.tuning)
        for part in arguments.parts or PARTS:
            PARTS[part](bench)
    if shares := bench.time_shares:
        taken = f"{min(shares):.0%} to {max(shares):.0%}"
        is_met = all(abs(share - 1) <= 0.1 for share in shares)
        bench.row(f"Time of {len(shares)} searches", taken, "Of the time given", is_met)
    for miss in bench.misses:
        print("MISSED:", miss)
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
