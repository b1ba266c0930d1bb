"""Makes a release's fixtures with the built host:

    ./dev exec python -m tests.compatibility.freeze 1.1 /srv/example

The runs record where they were made, so the second argument is a new folder with a neutral name.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tests.compatibility.interface import interface
from tests.compatibility.programs import program_digest
from tests.end_to_end.program import BINARY, BUILD, ROOT, Program

CONFIG = """\
dataset: {input_data_path: recordings, normalize: zscore}
data_processing_feature_extraction: {data_proc_transforms: [SimpleWindow], frame_size: 16}
model:
  layers:
    - {op: conv1d, out_channels: 4, kernel_size: 3, bias: false}
    - batch_norm
    - relu
    - {op: dropout, p: 0.1}
    - global_avg_pool
    - linear
training:
  optimizer: adam
  learning_rate: 0.03
  batch_size: 8
  training_epochs: 4
  validate_every_steps: 5
  num_threads: 1
  quantization: 1
  auto_quantization: 0
  stop_command: test -z "$INTERRUPT" || kill $PPID
train_logging: {tensorboard: false}
"""
SWEEP = ["sweep.parameters={training.learning_rate: {min: 0.01, max: 0.1}}", "sweep.trials=1"]
SWEEP += ["sweep.method=random", "training.quantization=0"]


FEATURES = ["data_proc_transforms=[Downsample, SimpleWindow]", "sampling_rate=5", "new_sr=2"]
FEATURES += ["feat_ext_transform=[FFT_FE, FFT_POS_HALF, ABS, LOG_DB]"]
DOWNSAMPLED = [f"data_processing_feature_extraction.{setting}" for setting in FEATURES]
DOWNSAMPLED += ["training.quantization=0", "training.stop_command=", "train_logging.report=false"]


def write_recordings(folder: Path) -> None:
    random = np.random.default_rng(0)
    for label, rate in (("slow", 0.3), ("fast", 1.2)):
        (folder / label).mkdir(parents=True)
        for index in range(5):
            phases = rate * np.arange(48)[:, None] + random.uniform(0, 6, 2)
            rows = np.sin(phases) + random.normal(0, 0.3, phases.shape)
            np.savetxt(
                folder / f"{label}/{index}.csv", rows, "%.2f", ",", header="x,y", comments=""
            )


def make_runs(trainhost: Any, binary: Path) -> None:
    def run(*words: str, **options: Any) -> None:
        trainhost(*words, "--backend", "cpu", binary=binary, **options)

    write_recordings(trainhost.folder / "recordings")
    (trainhost.folder / "config.yaml").write_text(CONFIG)
    config = ["config.yaml", "--allow-programs", "--output"]
    run(*config, "finished")
    run(*config, "interrupted", code=143, INTERRUPT="1")
    run("sweep", *config, "sweep", *(f"--set={each}" for each in SWEEP))
    run(*config, "downsampled", *(f"--set={each}" for each in DOWNSAMPLED))
    run("predict", "downsampled", "recordings/slow", "--output", "downsampled.csv")
    run("predict", "finished", "recordings/slow", "--output", "quantized.csv")
    run("predict", "finished", "recordings/slow", "--output", "float.csv", "--float")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    parser.add_argument("workshop", type=Path)
    arguments = parser.parse_args()
    release, workshop = Path(__file__).parent / arguments.release, arguments.workshop
    headers = release / "include/trainhost"
    headers.mkdir(parents=True)
    for header in ROOT.glob("sdk/include/trainhost/*.h"):
        shutil.copy(header, headers)

    with tempfile.TemporaryDirectory() as folder:
        trainhost = Program(Path(folder))
        lines = sorted(interface(trainhost))
        models = [line.split()[1] for line in lines if line.startswith("model ")]
        digests = [f"{model} {program_digest(trainhost, model)}\n" for model in models]
    (release / "programs.txt").write_text("".join(digests))
    (release / "interface.txt").write_text("".join(f"{line}\n" for line in lines))

    (workshop / "runs").mkdir(parents=True)
    for part in ("bin", "lib", "share"):
        shutil.copytree(BUILD / part, workshop / part)
    make_runs(Program(workshop / "runs"), workshop / BINARY.relative_to(BUILD))
    shutil.copytree(workshop / "runs", release / "runs")
    shutil.rmtree(workshop)


if __name__ == "__main__":
    main()
