"""Where a call's messages and progress go: stdout, Python's warnings, and a notebook's display."""

import sys
import warnings
from typing import Any

from ._errors import TrainhostWarning


def notebook_display() -> Any:
    """IPython's display module inside a notebook, and else None."""
    ipython: Any = sys.modules.get("IPython")
    return ipython.display if ipython and hasattr(ipython.get_ipython(), "kernel") else None


class Reporter:
    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.display: Any = notebook_display() if verbose else None
        self.bar: Any = None

    def message(self, text: str, is_warning: bool) -> None:
        if is_warning:
            warnings.warn(text, TrainhostWarning, stacklevel=3)
        elif self.verbose:
            print(text, flush=True)

    def progress(self, share: float, epoch: int, epochs: int, loss: float, left: float) -> None:
        if self.display is None:
            return
        minutes, seconds = divmod(int(left), 60)
        place = f"epoch {epoch}/{epochs}, " if epochs else ""
        self.show(share, f"{place}loss {loss:.4f}, {minutes}:{seconds:02} left")

    def finish(self) -> None:
        if self.bar is not None:
            self.show(1, "done")

    def show(self, share: float, text: str) -> None:
        page = self.display.HTML(f'<progress value="{share:.3f}"></progress> {text}')
        if self.bar is None:
            self.bar = self.display.display(page, display_id=True)
        else:
            self.bar.update(page)
