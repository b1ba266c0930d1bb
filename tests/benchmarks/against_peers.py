"""Times a training step beside PyTorch's, JAX's and Lightning's.

Run it as: ./dev verify peers. docs/performance.md has the method.
"""

import argparse
import statistics
import sys
from importlib.metadata import version
from pathlib import Path

import torch
from matplotlib.figure import Figure

from tests.benchmarks import jax_peer, torch_peers
from tests.benchmarks.peak import core_peak, device
from tests.benchmarks.workloads import (
    Workload,
    interleave,
    load_workload,
    print_heading,
    print_row,
    report_misses,
    trainhost,
)
from tests.oracle.torch_model import ROOT

# Times the best PyTorch, at least. The mean and the gain on JAX are of the first five.
FLOORS = {"cls1k": 11, "cls13k": 13, "mlp": 17, "lstm": 25, "lenet": 12, "fcn": 1.3, "odd": 11}
SMALL = list(FLOORS)[:5]
MEAN_FLOOR = 15
JAX_FLOOR = 2
COLOURS = {
    "trainhost": "#0b5cad",
    "PyTorch eager": "#d9822b",
    "torch.compile": "#8a4b08",
    "JAX": "#3a9b6b",
    "Lightning": "#8c8c8c",
}


def compare(workload: Workload, rounds: int, cores: int) -> dict[str, float]:
    """Each peer's time on its better thread count."""
    torch.compiler.reset()
    contenders = {"trainhost": trainhost(workload), "JAX": jax_peer.jitted(workload)}
    if contenders["JAX"]() < 10:  # ms; a longer step hides the cost of calling it
        contenders["JAX/scan"] = jax_peer.jitted(workload, steps=32)
    for threads in {1, cores}:
        contenders[f"PyTorch eager/{threads}"] = torch_peers.pytorch(workload, threads)
        contenders[f"torch.compile/{threads}"] = torch_peers.pytorch(
            workload, threads, compiled=True
        )
        contenders[f"Lightning/{threads}"] = torch_peers.lightning(workload, threads)
    times = interleave(contenders, rounds)
    return {
        peer: min(time for name, time in times.items() if name.startswith(peer)) for peer in COLOURS
    }


def best_pytorch(times: dict[str, float]) -> float:
    return min(times["PyTorch eager"], times["torch.compile"])


def draw(results: dict[str, dict[str, float]], path: Path) -> None:
    figure = Figure((9, 3.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    for index, (peer, colour) in enumerate(COLOURS.items()):
        places = [place + (index - 2) * 0.17 for place in range(len(results))]
        gains = [best_pytorch(times) / times[peer] for times in results.values()]
        bars = axes.bar(places, gains, 0.16, label=peer, color=colour)
        axes.bar_label(bars, fmt="%.1f", fontsize=10 if index == 0 else 6.5)
    axes.set_xticks(range(len(results)), list(results))
    axes.set_ylabel("Steps a second, where the best PyTorch is 1")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    figure.savefig(path, metadata={"Software": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=list(FLOORS), help="default: all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path, default=ROOT / "build/performance.png")
    arguments = parser.parse_args()

    cores = torch.get_num_threads()
    peak = cores * max(core_peak() for _ in range(5))
    print(
        device(), *(f"{name} {version(name)}" for name in ("torch", "jax", "lightning")), sep="; "
    )
    print(f"The peak is {peak / 1e9:.0f} GFLOP/s. Medians of {arguments.rounds} rounds, in ms:")
    print_heading("Workload", *COLOURS, "Times PyTorch", "Times JAX", "Of the peak")
    results, gains, misses = {}, [], []
    for name in arguments.workloads or FLOORS:
        workload = load_workload(name)
        times = results[name] = compare(workload, arguments.rounds, cores)
        own = times["trainhost"]
        gain, on_jax = best_pytorch(times) / own, times["JAX"] / own
        share = torch_peers.step_flops(workload) / (own / 1000) / peak
        print_row(name, *times.values(), f"{gain:.1f}", f"{on_jax:.1f}", f"{share:.0%}")
        if gain < FLOORS[name]:
            misses.append(f"{name} is under {FLOORS[name]} times PyTorch")
        if name in SMALL:
            gains.append(gain)
            if on_jax < JAX_FLOOR:
                misses.append(f"{name} is under {JAX_FLOOR} times JAX")
    if len(gains) == len(SMALL):
        mean = statistics.geometric_mean(gains)
        print(f"\nThe geometric mean of the first five is {mean:.1f}.")
        if mean < MEAN_FLOOR:
            misses.append(f"the mean is under {MEAN_FLOOR}")
    draw(results, arguments.chart)
    return report_misses(misses)


if __name__ == "__main__":
    sys.exit(main())
