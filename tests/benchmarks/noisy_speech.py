"""Scores the spoken digits in noise and in a stream, with and without the audio recipe.

Run it as: ./dev verify noise
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.io import wavfile

from tests.benchmarks.defaults import write_config
from tests.benchmarks.public_sets import digits
from tests.benchmarks.published import DATA, ROOT

Array = NDArray[np.float64]

WINDOW = 8000  # a second of the clips
STEP = WINDOW // 10
RATIOS = (30, 20, 10)  # in decibels
# A detection is a mean probability of at least THRESHOLD over this many windows.
AVERAGED, THRESHOLD = 3, 0.8
MOST_LOST = 0.05  # of accuracy, at 30 dB
MOST_SURE_OF_NOTHING = 0.02


class Speech:
    """The test split's words, and the windows that are cut from them."""

    def __init__(self, run: Path, cache: Path) -> None:
        splits = pd.read_csv(run / "splits.csv")
        names = [Path(name).name for name in splits[splits["split"] == "test"]["file"]]
        files = {file.name: file for file in cache.rglob("*.wav")}
        self.words = [wavfile.read(files[name])[1][:WINDOW] / 32768 for name in names]
        self.labels = np.array([int(name[0]) for name in names])
        self.random = np.random.default_rng(0)

    def noise(self, word: Array, ratio: float, length: int) -> Array:
        return np.asarray(self.random.normal(0, word.std() * 10 ** (-ratio / 20), length))

    def placed(self, word: Array, start: int, ratio: float) -> Array:
        """A window of noise, with as much of the word as falls in it from `start` on."""
        padded = np.pad(word, WINDOW * 2)[2 * WINDOW - start :][:WINDOW]
        return np.asarray(padded + self.noise(word, ratio, WINDOW))

    def with_words(self) -> Iterator[tuple[str, list[Array]]]:
        words = self.words
        yield "clean", words
        for ratio in RATIOS:
            yield f"clip {ratio}", [word + self.noise(word, ratio, len(word)) for word in words]
            yield f"second {ratio}", [self.placed(word, 0, ratio) for word in words]
        starts = [int(self.random.integers(WINDOW - len(word) + 1)) for word in words]
        yield "anywhere", [self.placed(*pair, 30) for pair in zip(words, starts, strict=True)]

    def without_words(self) -> Iterator[tuple[str, list[Array]]]:
        yield "noise", [self.noise(word, 30, WINDOW) for word in self.words[::4]]
        coming = [self.placed(word, WINDOW - len(word) // 5, 30) for word in self.words[::4]]
        going = [self.placed(word, len(word) // 5 - len(word), 30) for word in self.words[2::4]]
        yield "scrap", coming + going

    def passing(self, word: Array) -> list[Array]:
        """The windows that slide over one word, from noise to noise."""
        lead = WINDOW + int(self.random.integers(STEP))
        stream = np.pad(word, (lead, WINDOW + STEP))
        return list(sliding_window_view(stream + self.noise(word, 30, len(stream)), WINDOW)[::STEP])


def trainhost(work: Path, *words: str | Path) -> None:
    done = subprocess.run(
        [ROOT / "build/bin/trainhost", *words, "--backend=cpu"],
        env=os.environ | {"TRAINHOST_CACHE": str(work / "cache")},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(done.stderr)


def probabilities(work: Path, run: Path, sets: dict[str, list[Array]]) -> dict[str, Array]:
    """[window][digit] for each set of windows."""
    with tempfile.TemporaryDirectory() as name:
        for index, window in enumerate(window for own in sets.values() for window in own):
            wavfile.write(f"{name}/{index:05}.wav", WINDOW, window.astype("float32"))
        unnamed = ["--set=dataset.label_pattern=", "--set=dataset.group_pattern="]
        trainhost(work, "predict", run, name, "--output", run / "found.csv", *unnamed)
    found = pd.read_csv(run / "found.csv").sort_values("file").filter(like="p(").to_numpy()
    ends = np.cumsum([len(own) for own in sets.values()])
    return dict(zip(sets, np.split(found, ends[:-1]), strict=True))


def detected(found: Array) -> set[int]:
    means = sliding_window_view(found, AVERAGED, axis=0).mean(-1)
    return set(np.nonzero(means >= THRESHOLD)[1].tolist())


def score(work: Path, run: Path) -> dict[str, float]:
    speech = Speech(run, work / "cache")
    words, blanks = dict(speech.with_words()), dict(speech.without_words())
    streamed = range(0, len(speech.words), 4)
    streams = {f"stream {index}": speech.passing(speech.words[index]) for index in streamed}
    found = probabilities(work, run, words | blanks | streams)
    scores = {name: np.mean(found[name].argmax(1) == speech.labels) for name in words}
    scores |= {name: np.mean(found[name].max(1) >= THRESHOLD) for name in blanks}
    heard = [(detected(found[f"stream {index}"]), speech.labels[index]) for index in streamed]
    scores["found"] = np.mean([label in own for own, label in heard])
    scores["false"] = np.mean([bool(own - {label}) for own, label in heard])
    return {name: float(value) for name, value in scores.items()}


def measure(work: Path, model: str, recipe: str, settings: list[str]) -> dict[str, float]:
    keys = next(digits(work)).runs[0] | {"training.augment_config": recipe, "dataset.cache": False}
    config, run = write_config(model, keys, work), work / f"{model}-{recipe}"
    start = time.monotonic()
    trainhost(work, config, "--output", run, *(f"--set={setting}" for setting in settings))
    seconds = time.monotonic() - start
    scores = score(work, run)
    noisy = [[f"{over} {ratio}" for ratio in RATIOS] for over in ("clip", "second")]
    columns = [["clean"], *noisy, ["anywhere"], ["noise", "scrap"], ["found", "false"]]
    cells = [", ".join(f"{100 * scores[name]:.1f}" for name in names) for names in columns]
    print("|", " | ".join([model, f"`{recipe}`", *cells, f"{seconds:.0f}"]), "|", flush=True)
    return scores


def misses_of(plain: dict[str, float], augmented: dict[str, float]) -> Iterator[str]:
    if augmented["clean"] < plain["clean"]:
        yield "the recipe lowers the clean accuracy"
    for name in ("clip 30", "second 30", "anywhere"):
        if augmented[name] < augmented["clean"] - MOST_LOST:
            yield f"`{name}` loses over {100 * MOST_LOST:.0f} points"
    if augmented["noise"] > MOST_SURE_OF_NOTHING:
        yield f"over {MOST_SURE_OF_NOTHING:.0%} of the windows of noise reach {THRESHOLD}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["DSCNN_NPU", "mlperf_kws"])
    parser.add_argument("--set", action="append", default=[], help="a key for every run")
    arguments = parser.parse_args()
    if not DATA.exists():
        sys.exit(f"{DATA} is missing; docs/performance.md says where the data goes")
    print(
        "| Model | `augment_config` | Clean | Noise over the clip | Over the second | Anywhere "
        "| Sure of noise, of a scrap | Found, false | Seconds |"
    )
    print("|---" * 9 + "|")
    misses = []
    with tempfile.TemporaryDirectory() as name:
        for model in arguments.models:
            both = [measure(Path(name), model, own, arguments.set) for own in ("none", "auto")]
            misses += [f"{model}: {miss}" for miss in misses_of(*both)]
    for miss in misses:
        print("MISSED:", miss)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
