"""The reports in headless Chromium. Their pictures go to build/reports, to be looked at."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.end_to_end.program import BUILD, training
from tests.end_to_end.test_report import LABELS, train_on_hostile_names, write_wave
from tests.end_to_end.test_tasks import write_flagged_series, write_table

# A page around the report, which measures it once it is laid out.
PROBE = """<iframe src="{source}" width="{width}" height="900" onload="
const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
document.body.textContent = JSON.stringify({{
  active: all('script, img').length,
  headings: all('.matrix th').map((cell) => cell.innerText),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  charts: all('svg').map((svg) => svg.getBoundingClientRect().width),
  curves: all('svg .line, svg .dots').map((path) => {{
    const box = path.getBBox();
    return [box.x, box.y, box.x + box.width, box.y + box.height];
  }}),
}})"></iframe>"""


def chromium(folder, *words):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.fail("this check needs Chromium; on Debian: apt-get install chromium")
    flags = [
        "--headless",
        "--disable-gpu",
        f"--user-data-dir={folder}/profile",
        "--hide-scrollbars",
    ]
    flags += [
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--no-proxy-server",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    return subprocess.run(
        [program, *flags, *words], capture_output=True, text=True, check=True, timeout=120
    )


def inspect(folder, page, name):
    (BUILD / "reports").mkdir(exist_ok=True)
    chromium(
        folder, f"--screenshot={BUILD}/reports/{name}.png", "--window-size=1280,2000", page.as_uri()
    )
    for width in (390, 1280):
        (folder / "probe.html").write_text(PROBE.format(source=page.as_uri(), width=width))
        done = chromium(
            folder,
            "--allow-file-access-from-files",
            "--enable-logging=stderr",
            "--dump-dom",
            (folder / "probe.html").as_uri(),
        )
        assert "CONSOLE" not in done.stderr
        found = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout)[1]))
        assert (found["active"], found["overflow"]) == (0, 0)
        assert len(found["charts"]) >= 4
        assert min(found["charts"]) > 250
        for left, top, right, bottom in found["curves"]:
            assert 0 <= left <= right <= 380
            assert 0 <= top <= bottom <= 220
    return found


def test_a_class_named_script_is_text(trainhost):
    first = train_on_hostile_names(trainhost, {}, "--profile")
    second = train_on_hostile_names(trainhost, training(precision="bf16"))
    trainhost("report", first.folder, second.folder)
    pages = {
        "classes": first.folder / "report.html",
        "comparison": trainhost.folder / "comparison.html",
    }
    for name, page in pages.items():
        assert set(LABELS) <= set(inspect(trainhost.folder, page, name)["headings"])


@pytest.mark.parametrize("task", ["regression", "forecasting", "anomalies"])
def test_each_tasks_plot_is_laid_out(trainhost, task):
    keys = {
        "regression": lambda: write_table(trainhost) | training(loss="gaussian_nll"),
        "forecasting": lambda: write_wave(trainhost)[0],
        "anomalies": lambda: write_flagged_series(trainhost)[0],
    }[task]()
    page = trainhost.train(keys).folder / "report.html"
    assert len(inspect(trainhost.folder, page, task)["curves"]) > 5
