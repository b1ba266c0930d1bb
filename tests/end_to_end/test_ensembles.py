"""model.members, training.teacher, model.front and model.width."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

from tests.end_to_end.exported import CModel, export_c, onnx_outputs
from tests.end_to_end.program import training
from tests.end_to_end.tables import predict
from tests.end_to_end.test_fitted_layers import arrays

SHORT = training(training_epochs=3, num_threads=1)
NETWORKS = [
    training(model_name="mlp", training_epochs=3),
    training(model_name="tabm", training_epochs=2),
]


def make_data(task, samples=60):
    x = np.random.default_rng(0).normal(size=(samples, 2, 16)).astype("float32")
    y = {
        "classification": x[:, 0, :3].argmax(1),
        "regression": x[:, 0, :2] + 5,
        "multilabel_classification": (x[:, 0, :3] > 0).astype(int),
        "sequence_labeling": (x[:, 0] > 0).astype(int) + (x[:, 1] > 1),
    }
    return x, y[task]


def answers(trainhost, run):
    table = predict(trainhost, run, "d.npz")
    probabilities = table.filter(regex=r"^p\(")
    return (
        table.filter(regex="^(?!file|row|true )") if probabilities.empty else probabilities
    ).to_numpy()


@pytest.mark.parametrize(
    "task", ["classification", "regression", "multilabel_classification", "sequence_labeling"]
)
def test_an_ensemble_gives_the_weighted_mean_of_its_members_own_runs(trainhost, task):
    x, y = make_data(task)
    keys = arrays(trainhost, x, y, task)
    members = [*NETWORKS, training(model_name="minirocket_pruned")]
    if task == "sequence_labeling":
        members = [
            training(model_name="tcn_steps", training_epochs=2, seed=seed) for seed in range(3)
        ]
    apart = [
        answers(trainhost, trainhost.train_short(keys | own | training(num_threads=1)))
        for own in members
    ]
    listed = [own | {"weight": weight} for own, weight in zip(members, (1, 2, 5), strict=True)]
    run = trainhost.train_short(keys | {"model.members": listed})
    assert_allclose(answers(trainhost, run), np.average(apart, 0, [1, 2, 5]), atol=1e-5)
    outputs = CModel(export_c(trainhost, run)).outputs(x)
    assert_allclose(onnx_outputs(run.folder / "model.onnx", x), outputs, atol=1e-4)
    again = trainhost.train({}, config=run.folder / "config.yaml")
    assert_array_equal(answers(trainhost, again), answers(trainhost, run))


def test_a_bagged_member_has_a_network_for_each_fold_and_each_misses_other_rows(trainhost):
    # Each row has an input of its own, whose weight moves only where that row is trained on.
    keys = arrays(trainhost, np.eye(20), np.arange(1.0, 21))
    layers = [{"op": "linear", "bias": False}]
    member = {"bagged": True, "model.layers": layers} | training(weight_decay=0, lambda_reg=0)
    start, end = (
        np.concatenate(
            list(
                load_file(
                    trainhost.train_short(
                        keys | {"model.members": [member | training(training_epochs=epochs)]}
                    ).weights_file
                ).values()
            )
        )
        for epochs in (0, 5)
    )
    assert start.shape == (5, 20)
    assert (start == end).sum(0).tolist() == [1] * 20


def test_ranks_share_the_members_that_the_first_has_trained(trainhost):
    keys = arrays(trainhost, *make_data("regression")) | {"model.members": NETWORKS}
    alone, ranks = (trainhost.train_short(keys | training(num_gpus=count)) for count in (1, 2))
    assert_array_equal(answers(trainhost, ranks), answers(trainhost, alone))


def test_a_student_learns_its_teachers_answers_and_not_the_labels(trainhost):
    x = np.random.default_rng(0).normal(size=(200, 3))
    keys = arrays(trainhost, x, x[:, 0] + 3 * x[:, 1] ** 2)
    teacher = training(model_name="ridge")
    theirs = answers(trainhost, trainhost.train_short(keys | teacher))
    student = trainhost.train_short(
        keys | training(model_name="mlp", teacher=[teacher], distillation_steps=1500)
    )
    assert np.std(answers(trainhost, student) - theirs) < 0.05
    assert np.std(theirs.ravel() - x[:, 0] - 3 * x[:, 1] ** 2) > 3


def test_a_student_of_classes_agrees_with_its_teacher(trainhost):
    x, y = make_data("classification", 300)
    keys = arrays(trainhost, x, y, "classification")
    teacher = training(model_name="ridge")
    theirs = answers(trainhost, trainhost.train_short(keys | teacher))
    student = trainhost.train_short(
        keys | training(model_name="mlp", teacher=[teacher], distillation_steps=1500)
    )
    assert np.abs(answers(trainhost, student) - theirs).mean() < 0.02


def test_tabm_shares_its_hidden_layers_among_members_that_differ(trainhost):
    x, y = make_data("regression")
    keys = arrays(trainhost, x, y) | SHORT | training(model_name="tabm")
    eight, two = (trainhost.train_short(keys | training(ensemble_size=size)) for size in (8, 2))
    assert eight.summary["parameters"] < 1.3 * two.summary["parameters"]
    members = CModel(export_c(trainhost, eight)).outputs(x).reshape(len(x), 8, 2)
    assert members.std(1).min() > 0
    assert_allclose(members.mean(1), answers(trainhost, eight), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "width"), [("CLS_13k_NPU", 0.5), ("tcn", 2), ("resnet", 0.25), ("lite", 0.5)]
)
def test_a_width_scales_each_hidden_layer(trainhost, model, width):
    keys = arrays(trainhost, *make_data("regression", 4)) | training(
        model_name=model, training_epochs=0
    )
    plain, scaled = (
        load_file(trainhost.train_short(keys | {"model.width": w}).weights_file) for w in (1, width)
    )
    ratios = {
        len(scaled[name]) / len(plain[name])
        for name in plain
        if plain[name].ndim == 3 and len(plain[name]) % 8 == 0
    }
    assert ratios == {width}


def test_a_front_is_as_if_it_were_written_first(trainhost):
    keys = arrays(trainhost, *make_data("regression")) | SHORT
    named = trainhost.train_short(
        keys | training(model_name="linear") | {"model.front": ["difference"]}
    )
    written = trainhost.train_short(keys | {"model.layers": ["difference", "flatten", "linear"]})
    assert_array_equal(answers(trainhost, named), answers(trainhost, written))


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (training(model_name="mlpp"), "did you mean mlp?"),
        (training(model_name="mlp", stop_command="touch ran"), "training.stop_command"),
        ({"dataset.normalize": "none"}, "dataset.normalize"),
        (training(model_name="mlp") | {"weight": 0}, "weight"),
        (training(model_name="mlp", loss="gaussian_nll"), "a member gives plain answers"),
        (training(model_name="mlp", learning_rate=-1), "training.learning_rate"),
    ],
)
def test_a_bad_member_is_named_by_its_place(trainhost, member, message):
    run = trainhost.train_short(
        arrays(trainhost, *make_data("regression")) | {"model.members": [member]}, code=2
    )
    assert message in run.err
    assert ".yaml:1" in run.err
    assert "--set" not in run.err
