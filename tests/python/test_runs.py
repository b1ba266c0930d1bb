"""train, load and Run, beside the command."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import trainhost
from safetensors.numpy import load_file

from tests.end_to_end.program import BUILD, QUICKSTART

pytestmark = pytest.mark.filterwarnings("ignore::trainhost.TrainhostWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 2, 16)).astype("float32")
Y = (X[:, 0].mean(axis=1) > 0).astype(int)
MLP = {"training": {"model_name": "mlp", "training_epochs": 20}}
ENDLESS = {"training": {"model_name": "mlp", "training_epochs": 10**6, "early_stopping": False}}
IN_CHILD = os.environ | {"PYTHONPATH": str(BUILD / "python")}


def require_same_weights(folder, other):
    ours, theirs = (load_file(each / "best.safetensors") for each in (folder, other))
    np.testing.assert_equal(ours, theirs)


def by_command(command, data, **keys):
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    mlp = {f"training.{key}": value for key, value in MLP["training"].items()}
    return command.train_short({"dataset.input_data_path": data} | mlp | keys)


def test_a_config_file_trains_as_the_command_does(command, capsys):
    run = trainhost.train(QUICKSTART, output="run", overrides={"training.training_epochs": 2})
    theirs = command.train({"training.training_epochs": 2}, config=QUICKSTART)
    require_same_weights(run.folder, theirs.folder)
    assert run.summary["test"] == theirs.summary["test"]
    assert "epoch 2/2" in capsys.readouterr().out


@pytest.mark.parametrize("y", [Y, np.array(["né", "x,y"])[Y], Y == 1, X[:, 0].sum(axis=1)])
def test_arrays_train_and_predict_as_their_file_does(command, y):
    np.savez("data.npz", x=X, y=y.astype(str) if y.dtype == bool else y)
    theirs = by_command(command, "data.npz")
    run = trainhost.train(MLP, np.asfortranarray(X), y, output="run", verbose=False)
    require_same_weights(run.folder, theirs.folder)
    table = pd.read_csv(io.StringIO(command("predict", theirs.folder, "data.npz").out))
    for model, data in ((run, X), (trainhost.load(theirs.folder), "data.npz")):
        if y.dtype.kind == "f":
            np.testing.assert_allclose(model.predict(data), table.iloc[:, 2], rtol=1e-6)
        else:
            assert model.predict(data).dtype.kind == y.dtype.kind
            assert list(model.predict(data)) == list(table["label"])
            np.testing.assert_allclose(model.predict_proba(data), table.iloc[:, 3:5], rtol=1e-6)
    assert run.evaluate(X, y)["samples"] == 200


def passengers():
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "id": 2**60 + np.arange(300),
            "age": np.where(random.random(300) < 0.1, np.nan, random.normal(40, 9, 300).round(1)),
            "port": random.choice(["Cork", "Cobh", None], 300),
            "member": random.random(300) < 0.5,
            "born": pd.Timestamp("1990-01-01")
            + pd.to_timedelta(random.integers(9000, size=300), "D"),
            "seen": pd.date_range("2024-01-01", periods=300, freq="90min", tz="Europe/Paris"),
        }
    )
    return table.assign(fare=(5 * table["member"] + random.normal(size=300)).round(2))


@pytest.mark.parametrize("named", [False, True])
def test_a_dataframe_gets_the_roles_and_the_weights_of_its_csv_file(command, named):
    table = passengers()
    table.to_csv("table.csv", index=False)
    theirs = by_command(command, "table.csv", dataset__label_column="fare")
    x, y = (table, "fare") if named else (table.drop(columns="fare"), table["fare"])
    run = trainhost.train(MLP, x, y, output="run", verbose=False)
    assert run.summary["data"]["reading"] == theirs.summary["data"]["reading"]
    require_same_weights(run.folder, theirs.folder)
    backwards = table.drop(columns="fare")[::-1]
    np.testing.assert_allclose(run.predict(backwards)[::-1], run.predict(table), atol=1e-5)
    errors = run.predict(backwards) - table["fare"][::-1].to_numpy()
    assert run.evaluate(backwards, table["fare"][::-1].to_numpy())["mse"] == pytest.approx(
        np.mean(errors**2), rel=1e-4
    )


def test_a_forecast_from_an_index_of_times_and_intervals_by_name():
    days = pd.date_range("2020-01-01", periods=400)
    series = pd.DataFrame({"sales": 10 + np.sin(np.arange(400) * 2 * np.pi / 7)}, index=days)
    frames = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 14, "forecast_horizon": 3}
    config = {"data_processing_feature_extraction": frames, "training": {"loss": "quantile"}}
    run = trainhost.train(config, series, output="run", verbose=False)
    expected = 10 + np.sin(np.arange(400, 403) * 2 * np.pi / 7)
    np.testing.assert_allclose(run.predict(series, future=True), [expected], atol=0.1)
    columns = run.predict_columns(series, future=True)
    assert columns["sales+1 low"] <= columns["sales+1"] <= columns["sales+1 high"]


def test_an_array_without_answers_is_a_series_to_forecast():
    series = np.sin(np.arange(403) * 2 * np.pi / 7)
    frames = {"data_proc_transforms": ["SimpleWindow"], "frame_size": 14, "forecast_horizon": 3}
    run = trainhost.train(
        {"data_processing_feature_extraction": frames}, series[:400], output="run"
    )
    np.testing.assert_allclose(run.predict(series[:400], future=True), [series[400:]], atol=0.1)


def test_anomalies_need_no_labels():
    config = {"common": {"task_type": "anomaly_detection"}} | MLP
    run = trainhost.train(config, X, output="run", verbose=False)
    scores = run.predict(np.stack([X[0], X[0] + 50]))
    assert scores.shape == (2,)
    assert scores[1] > 100 * scores[0]


def test_exports_and_the_command_on_a_run_of_arrays(command):
    run = trainhost.train(MLP, X, Y, output="run", verbose=False)
    folder = run.export("c")
    subprocess.run(["cc", "-std=c99", *folder.glob("*.c"), "-lm", "-o", "self_test"], check=True)
    subprocess.run(["./self_test"], check=True)
    assert run.export("tflite", "m.tflite").read_bytes()[4:8] == b"TFL3"
    assert run.export("onnx", "m.onnx").read_bytes() == (run.folder / "model.onnx").read_bytes()
    with pytest.raises(trainhost.InputError, match="exists already"):
        run.export("onnx", "m.onnx")
    assert "was given as arrays" in command.train({}, config=run.folder / "config.yaml", code=2).err


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"training.learnig_rate": 1}, trainhost.InputError),
        ({"training.memory_limit": "1KiB"}, trainhost.RefusedError),
        ({"training.compile_backend": "magic"}, trainhost.BackendError),
        ({"training.optimizer": "sgd", "training.learning_rate": 1e30}, trainhost.DivergedError),
    ],
)
def test_errors_have_the_commands_words(command, keys, kind):
    with pytest.raises(kind) as raised:
        trainhost.train(QUICKSTART, output="run", overrides=keys)
    code = next(code for code, each in trainhost._errors.BY_EXIT_CODE.items() if each is kind)
    theirs = command.train(keys, config=QUICKSTART, code=code).err
    assert str(raised.value).split(";")[0][-25:].split(" MB")[-1] in theirs


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X, Y[:5], r"y has shape \[5\]"),
        (X, None, "give them as y"),
        (X[:0], Y[:0], "x has shape"),
        (X.astype(complex), Y, "no array of real numbers"),
        (np.where(X > 3, np.inf, X), Y, r"x\[\d+, \d\]"),
        (passengers(), Y, "has 200 rows, and the first has 300"),
        (passengers(), passengers()["fare"], "drop it from x"),
        (passengers(), "price", "price"),
    ],
)
def test_bad_data_is_named_and_leaves_no_folder(x, y, words):
    with pytest.raises(trainhost.InputError, match=words):
        trainhost.train(MLP, x, y, output="run")
    assert not Path("run").exists()


def test_a_program_in_a_dict_needs_consent_and_warnings_are_pythons():
    config = {"training": MLP["training"] | {"stop_command": "touch ran"}}
    with pytest.raises(trainhost.InputError, match="allow-programs"):
        trainhost.train(config, X, Y, output="run")
    assert not Path("ran").exists()
    with pytest.warns(trainhost.TrainhostWarning, match="no better"):
        trainhost.train(config, X, np.arange(200) // 2 % 2, output="run", allow_programs=True)
    assert Path("ran").exists()


def test_another_thread_runs_meanwhile_and_its_ctrl_c_keeps_a_checkpoint():
    def interrupt():
        while not Path("run/metrics.jsonl").exists():
            pass
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        trainhost.train(ENDLESS, X, Y, output="run", verbose=False)
    stopped = json.loads(Path("run/summary.json").read_text())
    assert stopped["status"] == "interrupted"
    more = {"training.max_steps": stopped["steps"] + 3}
    run = trainhost.train(ENDLESS, X, Y, output="run", resume=True, overrides=more, verbose=False)
    assert run.summary["steps"] == stopped["steps"] + 3
    assert "resume   after step" in Path("run/run.log").read_text()


def test_the_gil_is_free_while_the_library_works():
    """The library waits for a program, which waits for a Python thread."""
    os.mkfifo("pipe")
    threading.Thread(target=lambda: Path("pipe").write_text("stop\n"), daemon=True).start()
    keys = {"training.stop_command": "cat pipe"}
    run = trainhost.train(ENDLESS, X, Y, output="run", overrides=keys, verbose=False)
    assert run.summary["stop_reason"] == "stop_command asks for it"


def test_threads_keep_their_logs_and_results_apart():
    def train(name):
        trainhost.train(MLP, X, Y, output=name, verbose=False)

    threads = [threading.Thread(target=train, args=[f"run{i}"]) for i in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i in range(3):
        require_same_weights(Path("run0"), Path(f"run{i}"))
        assert Path(f"run{i}/run.log").read_text().count("saved the weights") == 1


def test_two_ranks_from_a_file_and_arrays_alone_under_a_launcher(monkeypatch):
    keys = {"training.num_gpus": 2, "training.training_epochs": 2}
    assert trainhost.train(QUICKSTART, overrides=keys, backend="cpu").summary["ranks"] == 2
    with pytest.raises(trainhost.RefusedError, match="memory_limit"):
        trainhost.train(QUICKSTART, overrides=keys | {"training.memory_limit": 1000}, output="no")
    with pytest.raises(trainhost.InputError, match="save both as files"):
        trainhost.train(MLP, X, Y, overrides=keys)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert trainhost.train(MLP, X, Y, output="own").summary["ranks"] == 1


def test_it_imports_neither_pytorch_nor_scikit_learn():
    script = "import sys, trainhost; print({'torch', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], env=IN_CHILD) == b"set()\n"


def test_a_notebook_shows_progress_and_the_report(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", IN_CHILD["PYTHONPATH"])
    cell = nbformat.v4.new_code_cell(
        f"import trainhost\ntrainhost.train({str(QUICKSTART)!r}, output='r')"
    )
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]))
    pages = [each["data"]["text/html"] for each in cell["outputs"] if "data" in each]
    assert '<progress value="1.000">' in pages[0]
    assert pages[1].startswith("<iframe sandbox")
    assert "Confusion" in pages[1].title()
    assert any("epoch" in each.get("text", "") for each in cell["outputs"])
