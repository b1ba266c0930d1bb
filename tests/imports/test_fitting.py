"""model.path: how a user's module is fitted to the data and the task, and what its run keeps."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import trainhost as package
import yaml
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy.io import savemat
from torch import nn

from tests.end_to_end.exported import onnx_outputs
from tests.end_to_end.program import Program, features, training

CHANNELS, LENGTH = 3, 8


@pytest.fixture
def trainhost(tmp_path):
    return Program(tmp_path)


class Lambda(nn.Module):
    """`forward` takes the layers, and then the inputs."""

    def __init__(self, forward, **layers):
        super().__init__()
        self.function, self.layers = forward, nn.ModuleDict(layers)

    def forward(self, first, second=None):
        return self.function(self.layers, first, *([] if second is None else [second]))


def dense(inputs, *outputs):
    size = int(np.prod(outputs))
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, size), nn.Unflatten(1, outputs))


def save(module, *shapes):
    example = tuple(each if torch.is_tensor(each) else torch.zeros(1, *each) for each in shapes)
    package.save_model(module, example, "net.safetensors")
    return module.eval()


def series(classes=3):
    x = torch.randn(24, CHANNELS, LENGTH)
    np.savez("data.npz", x=x, y=np.arange(24) % classes)
    return x, {"dataset.input_data_path": "data.npz", "dataset.channels_last": False}


def rows(horizon=4, length=LENGTH, **more):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "b", "c"])
    table.to_csv("data.csv", index=False)
    keys = features(data_proc_transforms=["SimpleWindow"], frame_size=length, **more)
    keys |= features(forecast_horizon=horizon) | {"dataset.input_data_path": "data.csv"}
    return torch.randn(5, CHANNELS, length), keys | {"common.task_type": "forecasting"}


def run_with(trainhost, keys, epochs=0, **options):
    start = {"model.path": "net.safetensors"} | training(training_epochs=epochs)
    return trainhost.train_short(start | keys, **options)


def assert_gives(run, x, expected):
    found = onnx_outputs(run.folder / "model.onnx", x)
    np.testing.assert_allclose(found, expected.detach().flatten(1), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "layout", "arrange"),
    [
        ((CHANNELS, LENGTH), "channels_last", lambda x: x),
        ((LENGTH, CHANNELS), "auto", lambda x: x.mT),
        ((1, LENGTH, CHANNELS), "auto", lambda x: x.mT),
        ((CHANNELS * LENGTH,), "channels_first", lambda x: x),
        ((CHANNELS * LENGTH,), "channels_last", lambda x: x.mT),
        ((2, 4, CHANNELS), "channels_last", lambda x: x.mT),
    ],
)
def test_a_sample_is_arranged_as_the_model_takes_it(trainhost, shape, layout, arrange):
    x, keys = series()
    module = save(dense(CHANNELS * LENGTH, 3), shape)
    assert_gives(run_with(trainhost, keys | {"model.layout": layout}), x, module(arrange(x)))


@pytest.mark.parametrize(
    ("shape", "outputs", "words"),
    [
        ((24,), 3, ["model.layout", "[24]", "[3, 8]"]),
        ((2, 12), 3, ["[2, 12]", "[3, 8]", "variables"]),
        ((16, 3), 3, ["[16, 3]", "[3, 8]", "frame_size: 16"]),
        ((3, 8), 5, ["[5]", "3 classes", "training.replace_head"]),
    ],
)
def test_a_misfit_names_the_shapes_and_the_key(trainhost, shape, outputs, words):
    save(dense(int(np.prod(shape)), outputs), shape)
    error = run_with(trainhost, series()[1], code=2).err
    assert all(word in error for word in words), error


def test_a_last_softmax_or_sigmoid_is_left_to_the_loss(trainhost):
    x, keys = series()
    module = save(nn.Sequential(dense(24, 3), nn.Softmax(1)), (CHANNELS, LENGTH))
    assert_gives(run_with(trainhost, keys), x, module[0](x))

    x, keys = series(classes=2)
    module = save(nn.Sequential(dense(24, 1), nn.Sigmoid()), (CHANNELS, LENGTH))
    chances = package.load(run_with(trainhost, keys).folder).predict_proba(x.numpy())
    np.testing.assert_allclose(chances[:, 1], module(x).detach()[:, 0], rtol=1e-4)


@pytest.mark.parametrize(
    ("outputs", "more", "arrange"),
    [
        ((4, 3), {}, lambda y: y),
        ((3, 4), {}, lambda y: y.mT),
        ((12,), {"model.layout": "channels_first"}, lambda y: y.view(-1, 3, 4).mT),
        ((4, 3), features(target_variables=["c", "a"]), lambda y: y[..., [2, 0]]),
        ((4, 3, 5), training(loss="quantile"), lambda y: y.permute(0, 3, 1, 2)),
    ],
)
def test_a_forecast_is_arranged_by_step_and_target(trainhost, outputs, more, arrange):
    x, keys = rows()
    module = save(dense(24, *outputs), (LENGTH, CHANNELS))
    assert_gives(run_with(trainhost, keys | more), x, arrange(module(x.mT)))


def test_a_forecast_that_the_shapes_leave_open_is_refused(trainhost):
    save(dense(24, 3, 3), (LENGTH, CHANNELS))
    assert "model.layout" in run_with(trainhost, rows(horizon=3)[1], code=2).err
    assert "forecast_horizon: 3" in run_with(trainhost, rows(horizon=4)[1], code=2).err


def test_an_autoencoder_gives_back_the_layout_that_it_took(trainhost):
    x, keys = rows(horizon=1)
    module = save(dense(24, 24), (24,))
    keys |= {"common.task_type": "anomaly_detection", "model.layout": "channels_last"}
    expected = module(x.mT).view(-1, LENGTH, CHANNELS).mT
    assert_gives(run_with(trainhost, keys), x, expected)


def test_labels_for_each_step_and_several_for_a_sample(trainhost):
    x, keys = series()
    np.savez("data.npz", x=x, y=np.arange(24 * LENGTH).reshape(24, LENGTH) % 5)
    module = save(nn.Sequential(nn.Linear(CHANNELS, 5), nn.Softmax(-1)), (LENGTH, CHANNELS))
    steps = keys | {"common.task_type": "sequence_labeling"}
    assert_gives(run_with(trainhost, steps), x, module[0](x.mT).mT)

    np.savez("data.npz", x=x, y=(torch.rand(24, 4) < 0.5).long())
    module = save(nn.Sequential(dense(24, 4), nn.Sigmoid()), (CHANNELS, LENGTH))
    keys |= {"common.task_type": "multilabel_classification"}
    assert_gives(run_with(trainhost, keys), x, module[0](x))


def test_a_static_input_takes_the_last_row_of_its_columns(trainhost):
    x, keys = rows(horizon=1, target_variables=["a"])
    module = Lambda(
        lambda m, past, now: m.fc(torch.cat([past.flatten(1), now], 1)), fc=nn.Linear(17, 1)
    )
    save(module, (LENGTH, 2), (1,))
    assert_gives(run_with(trainhost, keys), x, module(x[:, :2].mT, x[:, 2:, -1]))
    named = keys | {"model.inputs": {"first": ["c", "a"]}}
    assert_gives(run_with(trainhost, named), x, module(x[:, [2, 0]].mT, x[:, 1:2, -1]))
    assert (
        "did you mean first"
        in run_with(trainhost, keys | {"model.inputs": {"frist": ["a"]}}, code=2).err
    )


def shops(rows_of_table=4):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"price": rng.normal(50, 9, 60), "shop": np.arange(60) % 4})
    table["colour"] = np.array(["red", "blue", "green"])[np.arange(60) % 3]
    table["sales"] = rng.normal(size=60)
    module = Lambda(
        lambda m, real, whole: m.fc(
            torch.cat([real, m.shop(whole[:, 0]), m.colour(whole[:, 1])], 1)
        ),
        shop=nn.Embedding(rows_of_table, 2),
        colour=nn.Embedding(3, 2),
        fc=nn.Linear(5, 1),
    )
    save(module, (1,), torch.zeros(1, 2, dtype=torch.long))
    table.to_csv("data.csv", index=False)
    keys = {"dataset.input_data_path": "data.csv", "common.task_type": "regression"}
    return module, table, keys | {"dataset.split_factor": [1, 0, 0]}


@pytest.mark.parametrize("normalize", ["auto", "zscore"])
def test_an_embedding_gets_whole_numbers_and_sorted_categories(trainhost, normalize):
    module, table, keys = shops()
    run = package.load(run_with(trainhost, keys | {"dataset.normalize": normalize}).folder)
    price, sales = table.price, table.sales
    real = (price - price.mean()) / price.std(ddof=0) if normalize == "zscore" else price
    whole = np.stack([table.shop, table.colour.astype("category").cat.codes], 1)
    expected = module(torch.tensor(real).float()[:, None], torch.tensor(whole)).detach().numpy()
    if normalize == "zscore":
        expected = expected * sales.std(ddof=0) + sales.mean()
    np.testing.assert_allclose(run.predict(table).ravel(), expected.ravel(), rtol=1e-4, atol=1e-5)

    with pytest.raises(package.InputError, match=r"row 7.* 4 in column .shop.*0 to 3"):
        run.predict(table.assign(shop=np.where(table.index == 7, 4, table.shop)))
    with pytest.raises(package.InputError, match=r"0\.5 in column .shop"):
        run.predict(table.assign(shop=0.5))


def test_a_position_out_of_range_stops_training(trainhost):
    error = run_with(trainhost, shops(rows_of_table=3)[2], code=2).err
    assert all(word in error for word in ["data.csv", "shop", "layers.shop", "0 to 2"]), error


def convolutional(*head):
    body = [nn.Conv1d(CHANNELS, 4, 3), nn.BatchNorm1d(4), nn.ReLU()]
    return save(nn.Sequential(*body, *head), (CHANNELS, LENGTH))


@pytest.mark.parametrize(
    "head",
    [
        lambda: [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(4, 10), nn.LogSoftmax(1)],
        lambda: [nn.Conv1d(4, 10, 1), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()],
    ],
)
def test_a_new_head_learns_on_a_frozen_backbone(trainhost, head):
    before = convolutional(*head()).state_dict()
    keys = series()[1] | training(replace_head=True, freeze=["backbone"])
    start, end = (load_file(run_with(trainhost, keys, epochs).weights_file) for epochs in (0, 2))
    heads = [name for name in end if int(name[0]) > 2]
    assert [len(end[name]) for name in heads] == [3, 3]
    for name, tensor in end.items():
        assert not tensor.equal(start[name]) if name in heads else tensor.equal(before[name])


def test_the_members_of_an_ensemble_start_apart(trainhost):
    own = convolutional(nn.Flatten(), nn.Linear(24, 3)).state_dict()["0.weight"]
    weights = load_file(run_with(trainhost, series()[1] | training(ensemble_size=2)).weights_file)
    assert weights["members.0.0.weight"].equal(own)
    assert not weights["members.1.0.weight"].equal(own)


def test_trained_weights_get_a_lower_rate_and_raw_units_a_hint(trainhost):
    x, keys = series()
    module = convolutional(nn.Flatten(), nn.Linear(24, 3))
    fresh = run_with(trainhost, keys, 1)
    assert "own units" not in fresh.err
    module[0].weight.data *= 2
    save(module, (CHANNELS, LENGTH))
    widely_drawn = run_with(trainhost, keys, 1)
    package.load_weights(module, widely_drawn.folder)
    save(module, (CHANNELS, LENGTH))
    np.savez("data.npz", x=1000 * x, y=np.arange(24) % 3)
    trained = run_with(trainhost, keys, 1)
    assert "dataset.normalize: zscore" in trained.err
    rates = [run.config["training"]["learning_rate"] for run in (fresh, widely_drawn, trained)]
    assert rates == [0.01, 0.01, 0.001]


def recurrent(features):
    layers = {"gru": nn.GRU(features, 4, batch_first=True), "head": nn.Linear(4, 3)}
    return Lambda(lambda own, x: own["head"](own["gru"](x)[1][0]), **layers)


def along_last(channels):
    return nn.Sequential(nn.Conv1d(channels, 3, 3), nn.AdaptiveAvgPool1d(1), nn.Flatten())


@pytest.mark.parametrize(
    ("make", "shape", "perturbation"),
    [
        (lambda: recurrent(6), (20, 6), 0),
        (lambda: recurrent(20), (6, 20), 0),
        (lambda: recurrent(9), (9, 9), 0),
        (lambda: recurrent(3), (40, 3), 1),
        (lambda: along_last(20), (20, 6), 1),
        (lambda: along_last(6), (6, 20), 1),
        (lambda: nn.Sequential(nn.Conv3d(2, 1, 2), dense(24, 3)), (2, 3, 4, 5), 0),
    ],
)
def test_an_array_reaches_the_model_as_it_is_and_only_time_is_perturbed(make, shape, perturbation):
    module, x = make(), torch.randn(24, *shape)
    run = package.train(module, x.numpy(), np.arange(24) % 3, output="run", verbose=False)
    chosen = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert chosen["training"]["perturbation"] == perturbation
    package.load_weights(module, run)
    expected = module.eval()(x).softmax(1).detach()
    np.testing.assert_allclose(package.load("run").predict_proba(x.numpy()), expected, atol=1e-5)


@pytest.mark.parametrize("form", ["mat", "folder of npz", "folder of npy", "folder of csv"])
def test_arrays_are_known_by_what_was_read_and_not_by_the_paths_ending(trainhost, form):
    x, y = np.random.default_rng(0).normal(size=(12, 6, 20)), np.arange(12) % 3
    savemat("data.mat", {"x": x, "y": y})
    for index, (sample, label) in enumerate(zip(x, y, strict=True)):
        file = Path(f"data/{label}/{index}.{form[-3:]}")
        file.parent.mkdir(parents=True, exist_ok=True)
        if form.endswith("npz"):
            np.savez(file, x=sample[None])
        elif form.endswith("npy"):
            np.save(file, sample.T)
        elif form.endswith("csv"):
            np.savetxt(file, sample.T, delimiter=",")
    save(dense(120, 3), (6, 20))
    keys = {"dataset.input_data_path": "data.mat" if form == "mat" else "data"}
    run = trainhost.train_short(keys | {"model.path": "net.safetensors"} | training(max_steps=1))
    assert run.config["training"]["perturbation"] == (1 if form.endswith("csv") else 0)


def test_the_channels_are_asked_for_where_they_are_to_be_normalised(trainhost):
    np.savez("data.npz", x=torch.randn(24, 20, 6), y=np.arange(24) % 3)
    save(recurrent(6), (20, 6))
    keys = {"dataset.input_data_path": "data.npz", "dataset.normalize": "zscore"}
    assert "dataset.channels_last" in run_with(trainhost, keys, code=2).err


def test_a_model_that_is_only_quantized_keeps_its_batch_statistics(trainhost):
    module = convolutional(nn.Flatten(), nn.Linear(24, 3))
    x = torch.randn(64, CHANNELS, LENGTH) / 4 + 1  # unlike what the statistics are of
    np.savez("data.npz", x=x, y=np.arange(64) % 3)
    keys = training(quantization=2, quantization_method="PTQ")
    run = run_with(trainhost, keys | {"dataset.input_data_path": "data.npz"})
    found = package.load(run.folder).predict_proba(x.numpy())
    assert 0 < np.abs(found - module(x).softmax(1).detach().numpy()).max() < 0.02


def tied():
    return save(
        Lambda(
            lambda m, x: m.out(m.mix(m.mix(x).relu()).flatten(1)),
            mix=nn.Linear(8, 8),
            out=nn.Linear(24, 3),
        ),
        (CHANNELS, LENGTH),
    )


def test_a_run_needs_its_model_file_no_more(trainhost, tmp_path):
    tied()
    series()
    keys = {"model.path": "net.safetensors", "dataset.input_data_path": "data.npz"}
    keys |= {"dataset.channels_last": False} | training(training_epochs=6, batch_size=4)
    whole, stopped = trainhost.train(keys), trainhost.interrupt(keys, 8)

    package.save_model(dense(24, 3), torch.zeros(1, CHANNELS, LENGTH), "net.safetensors")
    assert "has another model" in trainhost.resume(stopped, code=2).err
    (tmp_path / "net.safetensors").unlink()
    trainhost.resume(stopped)
    assert stopped.weights_file.read_bytes() == whole.weights_file.read_bytes()

    again = trainhost.train({}, config=whole.folder / "config.yaml")
    assert again.weights_file.read_bytes() == whole.weights_file.read_bytes()
    scored = trainhost.train(
        keys | {"testing.skip_train": True, "testing.model_path": str(whole.folder)}
    )
    assert scored.summary["test"]["loss"] == whole.summary["test"]["loss"]
    trainhost("export", whole.folder, "--format=c")
    assert "there is no file" in trainhost.train(keys, code=2).err


def test_other_first_weights_are_noticed_on_resume(trainhost):
    tied()
    keys = series()[1] | {"model.path": "net.safetensors"} | training(batch_size=4)
    stopped = trainhost.interrupt(keys, 8)
    tied()
    assert "other weights" in trainhost.resume(stopped).err


def test_the_other_commands_take_it(trainhost):
    tied()
    keys = series()[1] | {"model.path": "net.safetensors"} | training(training_epochs=1)
    assert "layers.mix" in trainhost.train_short(keys, command="check").out
    trainhost.train_short(keys, "--folds=2", "--output=folds", command="cv")
    assert len(json.loads((trainhost.folder / "folds/cv.json").read_text())["runs"]) == 2
    sweep = keys | {"sweep.parameters": {"training.learning_rate": [0.1, 0.01]}}
    trainhost.train_short(sweep, "--output=sweep", command="sweep")
    assert len(list((trainhost.folder / "sweep").glob("trial-*/best.safetensors"))) == 2
    assert "keep one" in run_with(trainhost, keys | training(model_name="mlp"), code=2).err


@pytest.mark.parametrize(
    "damage",
    [
        lambda graph, node: node["inputs"].clear(),
        lambda graph, node: node["variables"].reverse(),
        lambda graph, node: node["attributes"].update(out_features=[9]),
        lambda graph, node: node.update(op="gather"),
        lambda graph, node: graph["shapes"][node["outputs"][0]].append(2),
    ],
)
def test_a_damaged_stored_graph_is_an_error(trainhost, damage):
    tied()
    run = run_with(trainhost, series()[1])
    with safe_open(run.weights_file, "pt") as file:
        metadata = file.metadata()
    graph = json.loads(metadata["trainhost.graph"])
    damage(graph, graph["nodes"][0])
    del metadata["trainhost.checksum"]
    tensors = {name: tensor.clone() for name, tensor in load_file(run.weights_file).items()}
    save_file(tensors, run.weights_file, metadata | {"trainhost.graph": json.dumps(graph)})
    assert "layers are damaged" in trainhost("export", run.folder, "--format=c", code=2).err
