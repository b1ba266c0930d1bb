"""Runs the built program as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRAINHOST_BUILD", ROOT / "build"))
BINARY = BUILD / "bin/trainhost"
QUICKSTART = ROOT / "configs/quickstart.yaml"

FAN = ROOT.parent / "shared/data/ceiling-fan"

SMALL = {
    "dataset.synthetic": {"samples": 400, "shape": [2, 32], "classes": 4},
    "training.training_epochs": 3,
}


@dataclass
class Run:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def metrics(self):
        return [
            json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()
        ]

    @property
    def weights_file(self):
        return self.folder / "best.safetensors"


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.runs = 0
        # Nothing is activated, and nothing of the developer's own applies.
        self.environment = {
            name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")
        } | {"PATH": "/usr/bin:/bin", "TRAINHOST_CACHE": str(folder / "cache")}

    def __call__(self, *arguments, code=0, output=None, **environment):
        done = subprocess.run(
            [BINARY, *arguments],
            cwd=self.folder,
            env=self.environment | environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            check=False,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return Run(done.returncode, done.stdout, done.stderr, output)

    def arguments(self, keys, config=QUICKSTART, backend="cpu"):
        """For a run in a new folder, with `keys` set."""
        self.runs += 1
        output = self.folder / f"run{self.runs}"
        words = [config, "--output", output, *(["--backend", backend] if backend else [])]
        for key, value in keys.items():
            text = yaml.safe_dump(value, default_flow_style=True, width=10**6)
            words += ["--set", f"{key}={text.removesuffix('...' + chr(10)).strip()}"]
        return words, output

    def train(self, keys, *more, config=QUICKSTART, code=0, **environment):
        words, output = self.arguments(keys, config, None if "--backend" in more else "cpu")
        return self(*words, *more, code=code, output=output, **environment)
