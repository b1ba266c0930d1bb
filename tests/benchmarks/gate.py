"""CI's check that no training step has become much slower, on whatever machine it runs.

A step's cost is its fastest time on one thread, times what a core can compute in that time. So it
counts operations, and changes little with the clock, the vector's width or the machine's other
tenants. The recorded costs are those of a Zen 5 core, which comes nearest to its peak of the cores
that were tried.

Run it as: ./dev verify bench. With --record, it saves this machine's costs.
"""

import argparse
import json
import sys

from tests.benchmarks.peak import core_peak, instruction_set
from tests.benchmarks.workloads import (
    bench,
    keys_of,
    load_workload,
    print_heading,
    print_row,
    report_misses,
)
from tests.oracle.torch_model import ROOT

RECORDED = ROOT / "tests/benchmarks/baselines/costs.json"
MOST_GROWTH = 1.75
# A cost that is over its limit is measured again, since noise only ever adds to it.
LEAST_ROUNDS, MOST_ROUNDS = 2, 12
# The batch and the steps. cls1k's batch is one that fits a core's own cache.
CASES = {
    "cls1k": (16, 500),
    "cls13k": (64, 300),
    "mlp": (64, 10_000),
    "lstm": (32, 3000),
    "lenet": (64, 200),
    "fcn": (16, 10),
}


def fastest_step(name: str) -> float:
    """Seconds."""
    workload = load_workload(name)
    workload.batch, steps = CASES[name]
    keys = keys_of(workload) | {"training.num_threads": 1}
    return float(bench(keys, steps)[0]["min_ms"]) / 1000


def measure(limits: dict[str, float]) -> dict[str, float]:
    """The costs, in millions of operations."""
    peak, seconds = 0.0, dict.fromkeys(CASES, float("inf"))
    for number in range(MOST_ROUNDS):
        unsure = [n for n in CASES if number < LEAST_ROUNDS or seconds[n] * peak / 1e6 > limits[n]]
        for name in unsure:
            peak = max(peak, core_peak())
            seconds[name] = min(seconds[name], fastest_step(name))
    return {name: time * peak / 1e6 for name, time in seconds.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true")
    recorded = json.loads(RECORDED.read_text())
    if parser.parse_args().record:
        costs = measure(dict.fromkeys(CASES, 0))
        recorded[instruction_set()] = {name: float(f"{cost:.3g}") for name, cost in costs.items()}
        RECORDED.write_text(json.dumps(recorded, indent=2) + "\n")
        return 0
    if instruction_set() not in recorded:
        print(f"SKIPPED: no costs are recorded for {instruction_set()}; add them with --record")
        return 0
    usual = recorded[instruction_set()]
    costs = measure({name: MOST_GROWTH * cost for name, cost in usual.items()})
    print_heading("A step's cost", "Now", "Recorded", "Ratio")
    for name, cost in costs.items():
        print_row(name, cost, float(usual[name]), cost / usual[name])
    slow = [name for name, cost in costs.items() if cost > MOST_GROWTH * usual[name]]
    return report_misses([f"{name} costs over {MOST_GROWTH} times what it did" for name in slow])


if __name__ == "__main__":
    sys.exit(main())
