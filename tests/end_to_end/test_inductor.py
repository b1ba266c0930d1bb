"""The compiled LibTorch backends, with a real Python and compiler."""

import pytest
import torch
from safetensors.torch import load_file

from tests.end_to_end.program import FAN, ROOT, SMALL
from tests.end_to_end.test_layers import check_against_pytorch
from tests.end_to_end.test_solvers import check_finetuning
from tests.oracle.layer_cases import CASES

INDUCTOR = {"training.compile_backend": "inductor"}
# Twenty steps: two an epoch, the second short, with a new rate each epoch.
TWENTY_STEPS = {
    "dataset.synthetic": {"samples": 28, "shape": [2, 32], "classes": 4},
    "dataset.split_factor": [1, 0, 0],
    "model.layers": [
        {"op": "conv1d", "out_channels": 6, "kernel_size": 3, "bias": False},
        "batch_norm",
        "relu",
        {"op": "max_pool1d", "kernel_size": 2},
        {"op": "dropout", "p": 0.3},
        "flatten",
        "linear",
    ],
    "training.batch_size": 16,
    "training.training_epochs": 10,
    "training.early_stopping": False,
    "training.sampler": "sequential",
    "training.learning_rate": 0.01,
}


def losses(run):
    return [record["train_loss"] for record in run.metrics]


def test_twenty_steps_match_eager_and_a_second_run_compiles_nothing(trainhost):
    eager = trainhost.train(TWENTY_STEPS | {"training.compile_backend": "eager"})
    assert eager.summary["steps"] == 20
    for backend in ("aot_eager", "inductor"):
        run = trainhost.train(TWENTY_STEPS | {"training.compile_backend": backend})
        assert run.summary["compile_backend"] == backend, run.err
        assert losses(run) == pytest.approx(losses(eager), rel=1e-4)
        weights = load_file(run.weights_file), load_file(eager.weights_file)
        torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-5)
    assert run.summary["plugin_metrics"]["inductor_compilations"] == 1

    # Another seed and rate, and no Python. With frozen weights, only dropout moves the loss.
    again = trainhost.train(
        TWENTY_STEPS
        | INDUCTOR
        | {"training.seed": 1, "training.learning_rate": 0}
        | {"dataset.synthetic": {"samples": 16, "shape": [2, 32], "classes": 4}},
        TRAINHOST_PYTHON="/nowhere/python",
    )
    assert again.summary["compile_backend"] == "inductor"
    assert again.summary["plugin_metrics"]["inductor_compilations"] == 0
    assert len(set(losses(again))) == 10

    (package,) = trainhost.folder.glob("cache/inductor/*.pt2")
    package.write_bytes(package.read_bytes()[:1000])
    damaged = trainhost.train(TWENTY_STEPS | INDUCTOR)
    assert "compiling it again" in damaged.err
    assert losses(damaged) == losses(run)


@pytest.mark.sampled(2)
@pytest.mark.skipif(not FAN.exists(), reason="the ceiling-fan data is not in ../shared")
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_the_ceiling_fan(trainhost, backend):
    keys = {"training.compile_backend": backend}
    run = trainhost.train(keys, config=ROOT / "configs/ceiling_fan.yaml")
    assert run.summary["compile_backend"] == backend, run.err
    assert run.summary["test"]["accuracy"] >= 0.98


@pytest.mark.long
def test_groups_and_the_weight_average_compile(trainhost):
    check_finetuning(trainhost, ["inductor"], freeze_statistics=True)


@pytest.mark.long
def test_attention_and_loss_scaling_compile_with_autotuning(trainhost):
    block = {
        "op": "residual",
        "layers": ["layer_norm", {"op": "attention", "num_heads": 2}, "gelu"],
    }
    keys = SMALL | {
        "model.layers": ["position_embedding", block, "flatten", "linear"],
        "training.precision": "fp16",
        "training.optimizer": "sgd",
    }
    run = trainhost.train(keys | INDUCTOR | {"training.compile_mode": "max-autotune"})
    assert run.summary["compile_backend"] == "inductor", run.err
    assert losses(run) == pytest.approx(losses(trainhost.train(keys)), rel=0.01)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"TRAINHOST_PYTHON": "/nowhere/python"}, "cannot run /nowhere/python"),
        ({"TRAINHOST_PYTHON": "/usr/bin/false"}, "it said nothing"),
        ({"TRAINHOST_COMPILE_TIMEOUT": "0"}, "compiling took more than 0 s"),
        ({"CXX": "/nowhere/c++"}, "compiler"),
    ],
)
def test_without_its_tools_the_run_warns_and_is_eagers_own(trainhost, environment, cause):
    run = trainhost.train(TWENTY_STEPS | INDUCTOR, **environment)
    assert "warning: the inductor backend cannot be used" in run.err
    assert cause in run.err
    assert run.summary["compile_backend"] == "eager"
    assert [path.suffix for path in trainhost.folder.glob("cache/inductor/*")] in ([], [".log"])
    eager = trainhost.train(TWENTY_STEPS | {"training.compile_backend": "eager"})
    assert run.weights_file.read_bytes() == eager.weights_file.read_bytes()


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("case", CASES)
def test_branches_planes_and_recurrence_match_pytorch(trainhost, case):
    check_against_pytorch(trainhost, case, "inductor")
