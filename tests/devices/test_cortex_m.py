"""The exported C on emulated Cortex-M cores, beside its predictions. Run: ./dev verify target"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from tests.devices.tools import require_tools
from tests.end_to_end import test_kernels, test_streams
from tests.end_to_end.exported import STRICT, export_c
from tests.end_to_end.firmware import (
    BOARDS,
    CORES,
    SEMIHOSTED,
    STARTUP,
    Firmware,
    count_instructions,
    cross_compile,
    emulate,
    sources_of,
)
from tests.end_to_end.made_up import write_prices
from tests.end_to_end.program import ROOT, Program, training
from tests.end_to_end.random_models import train_random_model
from tests.end_to_end.test_auto import auto, write_tones
from tests.end_to_end.test_export import (
    CHAINS,
    FAMILIES,
    INT8,
    OWN,
    follow_guide,
    follow_page,
    train_case,
    train_chain,
)
from tests.end_to_end.test_kernels import export_for, export_unmeasured, export_with_less_ram

MOST_COUNTED = 4e8  # SysTick runs over soon after
SUPPORT = ROOT / "tests/support"


@pytest.fixture
def trainhost(tmp_path):
    require_tools("arm-none-eabi-gcc", "qemu-system-arm", page="docs/microcontroller.md")
    return Program(tmp_path)


def assert_passes_in_qemu(folder, cpu):
    sources = [*folder.glob("*.c"), STARTUP]
    cross_compile(folder, cpu, "-Os", *sources, *SEMIHOSTED, "-lm", "-o", "test.elf")
    assert emulate(folder, cpu, "test.elf").splitlines()[-1] == "the self-test passed"


def assert_sizes(folder, cpu, reported):
    for part in ("model", "features"):
        cross_compile(folder, cpu, "-Os", "-c", f"{part}.c")
        lines = subprocess.check_output(["arm-none-eabi-size", f"{part}.o"], cwd=folder, text=True)
        text, data, bss = map(int, lines.splitlines()[1].split()[:3])
        sizes = reported[part]
        assert sizes["code"] + sizes["read_only"] == pytest.approx(text, rel=0.05, abs=8), part
        assert sizes["read_write"] == pytest.approx(data + bss, rel=0.05), part


def assert_estimates(trainhost, run, cpu, reported, *flags):
    """Of all that a sample takes, and of all that a stream's result does."""
    estimates = reported["estimated_instructions"]
    if estimates["model"] > MOST_COUNTED:
        return
    counts = count_instructions(trainhost, run.folder, cpu, *flags)
    for parts in (["features", "model"], ["stream"] * ("stream" in counts)):
        count = sum(counts[part] for part in parts)
        assert sum(estimates[part] for part in parts) == pytest.approx(count, rel=0.15), parts


@pytest.mark.sampled(14)
@pytest.mark.parametrize("name", [*FAMILIES, *OWN])
def test_each_family_passes_and_has_the_size_and_time_that_were_predicted(trainhost, name):
    cpu = CORES[len(name) % 3]
    keys = {"common.target_cpu": cpu}
    # From a run without the stage, so that both sizes are the untrained model's.
    predicted = train_case(trainhost, name, keys | training(quantization=0)).summary["target"]
    run = train_case(trainhost, name, keys)
    for form, flags in (("quantized", []), ("float", ["--float"])):
        assert not predicted[form]["code_is_estimate"]
        folder = export_c(trainhost, run, *flags)
        assert_passes_in_qemu(folder, cpu)
        assert_sizes(folder, cpu, predicted[form])
        assert_estimates(trainhost, run, cpu, predicted[form], *flags)


@pytest.mark.sampled(10)
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("chain", CHAINS)
def test_each_feature_passes_and_has_the_size_and_time_that_were_predicted(trainhost, chain, cpu):
    run = train_chain(trainhost, chain, {"common.target_cpu": cpu})
    folder = export_c(trainhost, run)
    assert_passes_in_qemu(folder, cpu)
    assert_sizes(folder, cpu, run.summary["target"]["float"])
    assert_estimates(trainhost, run, cpu, run.summary["target"]["float"])


@pytest.mark.sampled(7)
@pytest.mark.parametrize("seed", range(40))
def test_a_random_model_gives_predicts_bits_on_each_core(trainhost, seed):
    run, x, expected = train_random_model(trainhost, seed)
    export = export_with_less_ram if seed % 5 == 4 else export_unmeasured
    level = ["-O2", "-Os", "-O0", "-O3"][seed % 4]
    for cpu in CORES:
        assert_array_equal(Firmware(export(trainhost, run, cpu), cpu, level).answers(x), expected)


def test_inputs_at_a_half_round_as_they_do_in_predict_on_each_core(trainhost):
    test_kernels.check_halves(trainhost, CORES, is_emulated=True)


def test_a_large_input_gives_predicts_bits_in_the_dsp_kernels(trainhost):
    test_kernels.check_large_input(trainhost, ["cortex-m4"], is_emulated=True)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("cpu", CORES)
def test_clang_builds_the_kernels_and_the_features(trainhost, cpu):
    """Arm's and TI's compilers are made from it."""
    keys = training(model_name="DSCNN_NPU", training_epochs=1) | INT8
    runs = [test_streams.train_on_beeps(trainhost, keys)]
    shutil.rmtree(trainhost.folder / "data")
    runs.append(train_chain(trainhost, "q15_radix_four"))
    math = subprocess.check_output(
        ["arm-none-eabi-gcc", "-M", "-include", "math.h", "-xc", "/dev/null"], text=True
    )
    headers = Path(next(word for word in math.split() if word.endswith("/math.h"))).parent
    for run in runs:
        folder = export_unmeasured(trainhost, run, cpu)
        words = ["--no-default-config", "--target=arm-none-eabi", f"-mcpu={cpu}", "-fshort-enums"]
        words += [*(BOARDS[cpu][0] or ["-mfloat-abi=soft"]), *STRICT, "-O2", "-idirafter", headers]
        subprocess.run(["clang", *words, "-c", *folder.glob("*.c")], cwd=folder, check=True)
        objects = [*folder.glob("*.o"), STARTUP, "-Wl,-z,noexecstack"]
        cross_compile(folder, cpu, *objects, *SEMIHOSTED, "-lm", "-o", "test.elf")
        assert emulate(folder, cpu, "test.elf").splitlines()[-1] == "the self-test passed"


@pytest.mark.sampled(5)
@pytest.mark.parametrize("cpu", ["m3", "m7", "m33", "m85", "r5"])
def test_the_other_cores_kernels_compile(trainhost, cpu):
    keys = {"common.target_cpu": f"cortex-{cpu}"}
    sizes = train_case(trainhost, "MobileNetV1_58k_NPU", keys).summary["target"]["quantized"]
    assert not sizes["code_is_estimate"]


@pytest.mark.sampled(5)
@pytest.mark.parametrize("seed", range(8))
def test_narrow_weights_give_the_same_bits_on_each_core(trainhost, seed):
    run, x, expected = test_kernels.narrow_model(trainhost, seed)
    found = [Firmware(export_unmeasured(trainhost, run, cpu), cpu).answers(x) for cpu in CORES]
    test_kernels.assert_like_predict(found[0], expected)
    assert_array_equal(found[1:], found[:-1])


@pytest.mark.sampled(11)
@pytest.mark.parametrize("length", test_kernels.LENGTHS)
def test_a_spectrum_of_any_length_is_numpys_on_each_core(trainhost, length):
    test_kernels.check_spectrum(trainhost, length, ["cortex-m3", *CORES], is_emulated=True)


@pytest.mark.sampled(14)
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("name", [*test_streams.SERIES, *test_streams.SOUNDS])
def test_a_stream_gives_the_results_of_whole_windows(trainhost, name, cpu):
    check = test_streams.check_series if name in test_streams.SERIES else test_streams.check_sound
    check(trainhost, name, cpu, is_emulated=True)


SAMPLES = {
    "table": lambda trainhost: trainhost.train(
        write_prices(trainhost)
        | INT8
        | training(model_name="mlp")
        | {"common.task_type": "regression"}
    ),
    "image": lambda trainhost: test_kernels.train_on_images(trainhost, ["batch_norm"])[0],
    "spectra": lambda trainhost: train_chain(
        trainhost, "binned", training(model_name="CLS_4k_NPU") | INT8
    ),
    "sound": lambda trainhost: test_streams.train_on_beeps(
        trainhost, training(model_name="DSCNN_NPU", training_epochs=1) | INT8
    ),
    "floats": lambda trainhost: train_case(trainhost, "FCST_LSTM8", training(quantization=0)),
}


@pytest.mark.sampled(7)
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("kind", SAMPLES)
def test_a_model_that_fits_links_and_runs_in_that_much_memory(trainhost, kind, cpu):
    config = SAMPLES[kind](trainhost).folder / "config.yaml"
    run = trainhost.train({"common.target_cpu": cpu}, config=config)
    target = run.summary["target"]
    flash, ram = (target[target["deployed"]][f"{memory}_bytes"] for memory in ("flash", "ram"))
    assert_links_and_runs(trainhost, run, cpu, flash, ram)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("compiler", ["auto", "none"])
@pytest.mark.parametrize("cpu", CORES)
def test_a_searchs_winner_links_and_runs_within_its_budget(trainhost, cpu, compiler):
    flash, ram = (24 if cpu == "cortex-m0plus" else 12) * 1024, 5 * 1024
    keys = [f"--set=common.target_cpu={cpu}", f"--set=common.target_compiler={compiler}"]
    run = auto(
        trainhost, write_tones(trainhost), f"--flash={flash}", f"--ram={ram}", *keys, candidates=3
    )
    assert_links_and_runs(trainhost, run, cpu, flash, ram)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("cpu", CORES)
def test_pruned_minirocket_links_and_runs_in_the_memory_that_it_claims(trainhost, cpu):
    keys = {"dataset.input_data_path": write_tones(trainhost), "common.target_cpu": cpu}
    run = trainhost.train_short(keys | training(model_name="minirocket_pruned", quantization=1))
    sizes = run.summary["target"]["quantized"]
    assert_links_and_runs(trainhost, run, cpu, sizes["flash_bytes"], sizes["ram_bytes"])


def assert_links_and_runs(trainhost, run, cpu, flash, ram):
    target = run.summary["target"]
    folder = export_for(trainhost, run, cpu, f"target_flash={flash}", f"target_ram={ram}")
    cross_compile(folder, cpu, "-Os", "-I.", "-c", SUPPORT / "bare_firmware.c")
    words = ["-Os", "bare_firmware.o", *sources_of(folder), "-lm", "--specs=nano.specs"]
    words += ["-nostartfiles", f"-Wl,--gc-sections,--defsym=RAM_BYTES={ram}"]
    words += ["-ffunction-sections", "-fdata-sections", "-o", "bare"]
    script = ["-T", SUPPORT / "bare_firmware.ld"]
    cross_compile(folder, cpu, *words, f"-Wl,--defsym=FLASH_BYTES={flash}", *script)
    emulate(folder, cpu, "bare")
    constants = target[target["deployed"]]["model"]["read_only"]
    with pytest.raises(subprocess.CalledProcessError):
        cross_compile(folder, cpu, *words, f"-Wl,--defsym=FLASH_BYTES={constants}", *script)


def test_the_whole_guide_works(trainhost):
    assert follow_guide(trainhost, skipped="\0").count("the self-test passed") == 2


@pytest.mark.long
def test_the_keyword_spotter_hears_what_evaluate_does(trainhost):
    clips = ROOT.parent / "shared/data/spoken-digits.tar.xz"
    if not clips.exists():
        pytest.skip(f"{clips} is absent")
    shutil.unpack_archive(clips, trainhost.folder, filter="data")
    (trainhost.folder / "spoken-digits").rename(trainhost.folder / "digits")
    files = {"yaml": "digits.yaml", "python": "mix.py", "c": "listen.c"}
    printed = follow_page(trainhost, "keywords.md", files, "spotter")
    heard = re.findall(r"^([\d.]+) s: (\d) ", printed, re.M)
    words = ["runs/digits", "long.wav", "--events=words.csv", "--json"]
    scores = json.loads(trainhost("evaluate", *words).out)
    listed = [(f"{each['time']:.2f}", each["label"]) for each in scores["detections"]]
    # Features in floats may tip a level, and with it a mean that is just at the threshold.
    assert len(set(heard) ^ set(listed)) <= 2
    assert scores["found"] >= 20
