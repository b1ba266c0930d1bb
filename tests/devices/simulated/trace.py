"""The calls that one process made to the stand-in, and what can be read from them."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

Call = dict[str, Any]


@dataclass
class Trace:
    calls: list[Call]

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls([json.loads(line) for line in file.read_text().splitlines()])

    def named(self, name: str) -> list[Call]:
        return [call for call in self.calls if call["call"] == name]

    def queued(self, *kinds: str) -> list[Call]:
        """The work that went to the device, which leaves out what went into a graph."""
        return [call for call in self.calls if "work" in call and call["kind"] in kinds]

    @property
    def violations(self) -> list[str]:
        return sorted({f"{c['call']}: {c['violation']}" for c in self.calls if "violation" in c})

    @property
    def peak_bytes(self) -> int:
        return max(int(call.get("allocated", 0)) for call in self.calls)

    @property
    def stalls(self) -> list[Call]:
        """The host's waits that leave the device with nothing to compute.

        A wait for an older step, with a newer one queued behind it, only bounds how far the host
        runs ahead, and costs the device no time.
        """
        found = []
        newest = None
        for call in self.calls:
            if "work" in call and call["kind"] in ("kernel", "replay", "sum"):
                newest = call["work"]
            elif newest is not None and call.get("waits_for", 0) >= newest:
                found.append(call)
                newest = None
        return found

    @property
    def steps(self) -> list[str]:
        """For each step's result that is downloaded, whether a "replay" or a "kernel" made it."""
        work = self.queued("kernel", "replay", "download")
        return [
            before["kind"]
            for before, call in pairwise(work)
            if call.get("pinned") and before["kind"] != "download"
        ]

    def work_before(self, name: str, occurrence: int = 0) -> int:
        """The number of the last work before a call, for a failure that is to start there."""
        places = [place for place, call in enumerate(self.calls) if call["call"] == name]
        return max(int(call.get("work", 0)) for call in self.calls[: places[occurrence]])
