"""Runs the built program as a user would."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRAINHOST_BUILD", ROOT / "build"))
BINARY = BUILD / "bin/trainhost"
QUICKSTART = ROOT / "configs/quickstart.yaml"
PINNED = ROOT / "tests/support/pinned.yaml"

FAN = ROOT.parent / "shared/data/ceiling-fan"

FEATURES = "data_processing_feature_extraction"
SPLITS = ("training", "validation", "test")

SMALL = {
    "dataset.synthetic": {"samples": 400, "shape": [2, 32], "classes": 4},
    "training.training_epochs": 3,
}


def assignments(keys):
    for key, value in keys.items():
        text = yaml.safe_dump(value, default_flow_style=True, width=10**6, sort_keys=False)
        yield f"{key}={text.removesuffix('...' + chr(10)).strip()}"


def features(**keys):
    return {f"{FEATURES}.{key}": value for key, value in keys.items()}


def training(**keys):
    return {f"training.{key}": value for key, value in keys.items()}


def logging(**keys):
    return {f"train_logging.{key}": value for key, value in keys.items()}


@dataclass
class Run:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def warnings(self):
        """But for the verdict, which most runs of a few steps get."""
        return [line for line in self.err.splitlines() if "is no better than" not in line]

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def config(self):
        return yaml.safe_load((self.folder / "config.yaml").read_text())

    @property
    def metrics(self):
        return [
            json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()
        ]

    @property
    def weights_file(self):
        return self.folder / "best.safetensors"

    @property
    def checkpoint_file(self):
        return self.folder / "last.safetensors"

    @property
    def untimed_metrics(self):
        timed = ("time", "train_seconds", "performance.")
        return [{k: v for k, v in r.items() if not k.startswith(timed)} for r in self.metrics]


class Program:
    def __init__(self, folder):
        self.folder = folder
        self.runs = 0
        # Nothing is activated, and nothing of the developer's own applies.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name.endswith("SAN_OPTIONS") or name == "OMPI_MCA_memory"
        } | {"PATH": "/usr/bin:/bin", "TRAINHOST_CACHE": str(folder / "cache")}

    def __call__(self, *arguments, code=0, output=None, binary=BINARY, **environment):
        done = subprocess.run(
            [binary, *arguments],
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

    def arguments(self, keys, config=PINNED, backend="cpu"):
        """For a run in a new folder, with `keys` set."""
        self.runs += 1
        output = self.folder / f"run{self.runs}"
        words = [config, "--output", output, *(["--backend", backend] if backend else [])]
        for assignment in assignments(keys):
            words += ["--set", assignment]
        return words, output

    def train(self, keys, *more, config=PINNED, code=0, **environment):
        words, output = self.arguments(keys, config, None if "--backend" in more else "cpu")
        return self(*words, *more, code=code, output=output, **environment)

    def train_short(self, keys, *more, command=None, **options):
        """From a config that has nothing but `keys`, so that the rest are the real defaults."""
        config = {}
        for name, value in keys.items():
            section, key = name.split(".", 1)
            config.setdefault(section, {})[key] = value
        file = self.folder / f"short{self.runs}.yaml"
        file.write_text(json.dumps(config))
        if command:
            return self(command, file, *more, **options)
        return self.train({}, *more, config=file, **options)

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [BINARY, *arguments], cwd=self.folder, env=self.environment, **(pipes | options)
        )

    def resume(self, run, keys=(), *more, code=0, **environment):
        settings = [f"--set={assignment}" for assignment in assignments(dict(keys))]
        words = ["--resume", run.folder, "--backend", "cpu", "--allow-programs", *settings, *more]
        return self(*words, code=code, output=run.folder, **environment)

    def arm(self, step, number):
        """A stop_command that signals the run at its first validation from `step` on, only once."""
        script = self.folder / "interrupt.sh"
        script.write_text(
            f"""now=$(sed 's/.*"global_step":\\([0-9]*\\).*/\\1/')
            if [ "$now" -ge {step} ]; then : > {script}; kill -{number} "$1"; fi"""
        )
        return training(stop_command=f"sh {script} $PPID")

    def interrupt(self, keys, step, number="TERM", **environment):
        code = {"INT": 130, "TERM": 143, "KILL": -9}[number]
        return self.train(keys | self.arm(step, number), code=code, **environment)

    def samples(self, keys, config=PINNED):
        """What a model would be given: for each split, its `x`, `labels` and `targets`."""
        file = self.folder / "samples.bin"
        run = self(file, config, *assignments(keys), binary=BUILD / "bin/dump_samples")
        heading, _, values = file.read_bytes().partition(b"\n")
        data = SimpleNamespace(out=run.out, err=run.err, **json.loads(heading))
        x = np.frombuffer(values, "float32").reshape(-1, *data.shape).copy()
        for name in SPLITS:
            split = {key: np.array(value) for key, value in getattr(data, name).items()}
            own, x = np.split(x, [len(split["labels"])])
            setattr(data, name, SimpleNamespace(x=own, **split))
        return data
