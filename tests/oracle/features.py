"""The feature transforms of docs/features.md, in NumPy, SciPy and CMSIS-DSP."""

from collections.abc import Callable
from typing import Any

import cmsisdsp
import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal, stats

Array = NDArray[Any]
Settings = dict[str, Any]

DEFAULTS: Settings = {
    "min_bin": 1,
    "normalize_bin": False,
    "analysis_bandwidth": 1,
    "q15_scale_factor": 4,
    "log_mul": 20,
    "log_base": 10,
    "log_threshold": 1e-100,
    "num_frame_concat": 1,
    "frame_skip": 1,
    "stride_size": 0.01,
    "scale": 1,
    "stacking": "2D1",
    "data_proc_transforms": [],
    "feat_ext_transform": [],
}


def rfft_q15(x: Array) -> Array:
    instance = cmsisdsp.arm_rfft_instance_q15()
    cmsisdsp.arm_rfft_init_q15(instance, len(x), 0, 1)
    return np.asarray(cmsisdsp.arm_rfft_q15(instance, x))


def bins(x: Array, s: Settings) -> Array:
    count = s["feature_size_per_frame"]
    width = s["frame_size"] // 2 // count // s["analysis_bandwidth"]
    starts = s["min_bin"] + width * np.arange(count)
    sums = np.array([x[start : start + width].sum() for start in starts])
    return np.asarray(sums / (width if s["normalize_bin"] else 1))


def spectrum(x: Array, s: Settings) -> Array:
    return np.abs(np.fft.rfft(x, s["fft_size"]))


def dominant(x: Array, s: Settings) -> Array:
    frequencies = np.fft.rfftfreq(s["fft_size"], 1 / s["sampling_rate"])[1:]
    return frequencies[np.argsort(spectrum(x, s)[1:])[-2:]]


def changes(x: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sign(x))))


def windows(x: Array, s: Settings) -> list[Array]:
    padded, hop = np.pad(x, (4, 3)), int(s["frame_size"] * s["stride_size"])
    length = len(padded) - s["window_count"] * hop
    return [padded[i * hop :][:length] for i in range(s["window_count"])]


def kurtoses(x: Array, s: Settings) -> Array:
    return np.asarray(stats.kurtosis(x.reshape(-1, s["chunk_size"]), axis=1, bias=False))


def pir_row(x: Array, s: Settings) -> Array:
    pooled = spectrum(np.resize(x, s["fft_size"]), s)[1:].reshape(16, -1).mean(1)
    others = [STAGES[name](x, s) for name in ("ZCR_FE", "SLOPE_FE", "DOM_FE", "ENT_FE")]
    return np.concatenate([pooled, kurtoses(x, s), *others])


def pir_q15_row(x: Array, s: Settings) -> Array:
    pairs = rfft_q15(128 * np.resize(x, s["fft_size"]))[: s["fft_size"] + 2]
    sizes = cmsisdsp.arm_cmplx_mag_q15(pairs)[1:] * np.int16(128)
    steps = np.diff(x)
    clear = np.r_[steps[0], steps[1:][np.abs(steps[1:]) > 1]]
    strongest = np.argsort(-sizes.astype(int), kind="stable")[:2] + 1
    hertz = strongest * s["sampling_rate"] // (s["fft_size"] + 2)
    counts = 1000 * np.r_[changes(x), changes(clear), hertz]
    return np.concatenate([sizes.reshape(16, -1).mean(1).round(), np.zeros(4), counts, [0]])


STAGES: dict[str, Callable[[Array, Settings], Any]] = {
    "WINDOWING": lambda x, _: x * np.hanning(len(x)),
    "RAW_FE": lambda x, _: x - x.mean(),
    "TO_Q15": lambda x, _: np.clip(np.round(x * 32768), -32768, 32767),
    "FFT_Q15": lambda x, _: rfft_q15(x),
    "Q15_SCALE": lambda x, s: cmsisdsp.arm_shift_q15(x, s["q15_scale_factor"]),
    "Q15_MAG": lambda x, s: cmsisdsp.arm_cmplx_mag_q15(x[: s["frame_size"] + 2]),
    "FFT_FE": lambda x, _: np.fft.fft(x),
    "NORMALIZE": lambda x, s: x / s["frame_size"],
    "ROUND_OFF": lambda x, _: np.round(x),
    "FFT_POS_HALF": lambda x, s: x[: s["frame_size"] // 2 + max(s["min_bin"], 1)],
    "ABS": lambda x, _: np.abs(x),
    "KURT_FE": lambda x, s: np.array([kurtoses(each, s) for each in windows(x, s)]),
    "ENT_FE": lambda x, s: np.array([stats.entropy(spectrum(x, s) ** 2)]),
    "ZCR_FE": lambda x, _: np.array([changes(x) / len(x)]),
    "DOM_FE": dominant,
    "SLOPE_FE": lambda x, _: np.array([changes(np.diff(x)) / (len(x) - 1)]),
    "PIR_FE": lambda x, s: np.array([pir_row(each, s) for each in windows(x, s)]),
    "PIR_FE_Q15": lambda x, s: np.array([pir_q15_row(each, s) for each in windows(x - 128, s)]),
    "DC_REMOVE": lambda x, _: x[1:],
    "BIN_Q15": lambda x, s: np.clip(np.floor(bins(x, s)), -32768, 32767),
    "BINNING": bins,
    "LOG_DB": lambda x, s: (
        s["log_mul"]
        * np.log(s["log_threshold"] + x)
        / (1 if s["log_base"] == "e" else np.log(s["log_base"]))
    ),
}


def series_features(series: Array, settings: Settings) -> Array:
    """From [channel, row] to [sample, channel, ...]."""
    s = DEFAULTS | settings
    size, joined = s["frame_size"], s["num_frame_concat"]
    windowed = "SimpleWindow" in s["data_proc_transforms"]
    hop = (int(size * s["stride_size"]) if windowed else 0) or size

    def transformed(x: Array) -> Array:
        for name, stage in STAGES.items():
            x = stage(x, s) if name in s["feat_ext_transform"] else x
        return x

    frames = [
        np.array([transformed(rows[start : start + size] / s["scale"]) for rows in series])
        for start in range(0, series.shape[1] - size + 1, hop)
    ]
    ends = [i for i in range(joined - 1, len(frames)) if joined == 1 or i % s["frame_skip"] == 0]
    samples = np.array([np.concatenate(frames[i + 1 - joined : i + 1], 1) for i in ends])
    return samples.reshape(len(samples), 1, -1) if s["stacking"] == "1D" else samples


def mfcc(clip: Array, rate: int, length: int, hop: int, bands: int, kept: int) -> Array:
    frames = np.lib.stride_tricks.sliding_window_view(clip, length)[::hop]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hann", length))) ** 2
    mels = np.linspace(0, 2595 * np.log10(1 + rate / 2 / 700), bands + 2)
    corners, hertz = 700 * (10 ** (mels / 2595) - 1), np.fft.rfftfreq(length, 1 / rate)
    bank = np.array([np.interp(hertz, corners[i : i + 3], [0, 1, 0]) for i in range(bands)])
    levels = 10 * np.log10(np.maximum(power @ bank.T, 1e-10))
    return np.asarray(fft.dct(np.maximum(levels, levels.max() - 80), norm="ortho")[:, :kept])
