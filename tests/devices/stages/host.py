"""The trainhost program on the device that is being checked."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.end_to_end.program import PINNED

# Each process that opens a GPU takes most of a gigabyte of it.
MOST_AT_ONCE = 16

Keys = dict[str, Any]


class RunError(Exception):
    """A run that failed, or that did not do what it was asked."""


@dataclass
class Run:
    process: int
    folder: Path
    summary: Any
    epochs: list[Any]

    @property
    def losses(self) -> list[float]:
        return [epoch["train_loss"] for epoch in self.epochs]

    @property
    def weights_file(self) -> Path:
        return self.folder / "best.safetensors"


class Host:
    def __init__(self, command: list[str], device: str, folder: Path, skipped: list[str]) -> None:
        self.command, self.device, self.folder = command, device, folder
        listing = json.loads(subprocess.check_output([*command, "backends", "--json"]))
        self.facts = next(entry for entry in listing if entry["name"] == device)
        self.backends = [b for b in self.facts.get("compile_backends", []) if b not in skipped]

    def train(self, keys: Keys) -> Run:
        """Raises RunError if it fails, falls back to eager, or uses another precision."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        keys = {"dataset.split_factor": [1, 0, 0], "training.early_stopping": False} | keys
        words = [*self.command, str(PINNED), "--backend", self.device, "--output", str(folder)]
        words += [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        with subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            said = " ".join(process.communicate()[1].split())
        if process.returncode != 0 or "cannot be used" in said:
            raise RunError(f"exit code {process.returncode}: {said}")
        summary = json.loads((folder / "summary.json").read_text())
        for key in ("compile_backend", "precision"):
            if summary[key] != keys.get(f"training.{key}", summary[key]):
                raise RunError(f"it used {summary[key]}: {said}")
        lines = (folder / "metrics.jsonl").read_text().splitlines()
        return Run(process.pid, folder, summary, [json.loads(line) for line in lines])

    def train_all(
        self, jobs: Iterable[Keys], at_once: int = MOST_AT_ONCE
    ) -> Iterator[Run | RunError]:
        """Several at once; the results come in order."""

        def attempt(keys: Keys) -> Run | RunError:
            try:
                return self.train(keys)
            except RunError as error:
                return error

        return side_by_side(attempt, jobs, at_once)


def side_by_side[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], at_once: int = MOST_AT_ONCE
) -> Iterator[Result]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, at_once)) as pool:
        yield from pool.map(work, jobs)
