"""Runs each fuzz target, from seeds that other libraries write. A finding is kept in build/fuzz."""

import argparse
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/fuzz"
NUMBERS = np.arange(12).reshape(4, 3)
WORKBOOK = (
    b'<workbook><workbookPr date1904="0"/><sheet name="s" r:id="1"/></workbook>\f'
    b'<Relationship Id="1" Target="s.xml"/>\f'
    b'<s><numFmt numFmtId="164" formatCode="[$-x]yy"/>'
    b'<cellXfs><xf/><xf numFmtId="164"/></cellXfs></s>\f'
    b"<sst><si><t>a</t></si></sst>\f"
    b'<d><row r="1"><c r="A1" t="s"><v>0</v></c><c t="inlineStr"><t>b</t></c></row>'
    b'<row><c s="1"><v>45000.5</v></c><c r="B2" t="b"><v>1</v></c></row></d>'
)


def npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def bmp(mode: str) -> bytes:
    file = io.BytesIO()
    Image.fromarray(NUMBERS.astype("uint8") * 20).convert(mode).save(file, "BMP")
    return file.getvalue()


def graph(op: str, operands: list[int], **attributes: object) -> bytes:
    """A call that keeps the shape of its input, as trainhost.save_model would write it."""
    call = {"name": "a", "op": op, "operands": operands, "attributes": attributes}
    whole = {
        "inputs": [{"name": "x", "shape": [4, 4], "integer": False}],
        "variables": [{"name": f"w{i}", "parameter": i > 0, "frozen": False} for i in range(4)],
        "calls": [call | {"shape": [1, 4, 4], "source": "a.py:1"}],
        "output": 5,
    }
    return json.dumps(whole).encode()


def seeds() -> dict[str, list[bytes]]:
    tables = [
        'Log\ntime,a,"b c",label\n2024-01-02 10:00,1.5,-2e3,on\n2024-01-02 10:01,2,3,off\n',
        "x;y\n1.234,5;2\n3;4,25\n",
        "0 1 2\n1\t2\t3\n",
        '# a,b\n$1,"x\ny"\n(2),007\n,\nTotal,3',
        "10:15:00.017 -> 1,x:2;\n10:15:00.117 -> 3,x:4;\n",
        "d|e\nMon, 31 Jan 2024 1:00 PM +01:00|01/02/24\n2024-Q1|13/02/2024\n",
    ]
    data = b"dataset: {input_data_path: x}\nmodel:\n"
    models = [
        data + b"  " + b"\n  ".join(path.read_bytes().split(b"\ndescription")[1].split(b"\n")[1:])
        for path in sorted((ROOT / "configs/models").glob("[a-zAL]*.yaml"))
        if b"\ndescription" in path.read_bytes()
    ]
    block = b"  blocks: {b: {arguments: {n: 2}, layers: [{op: gru, hidden_size: $n * 2}]}}\n"
    return {
        "csv": [text.encode(encoding) for text in tables for encoding in ("utf-8", "utf-16")],
        "yaml": [path.read_bytes() for path in sorted((ROOT / "configs").glob("*.yaml"))]
        + [*models, data + block + b"  layers: [b, {op: reshape, shape: [2, 2]}, flatten, linear]"],
        "series_lines": [
            b"@problemName x\n@classLabel true a b\n@data\n1,2,?:3,4:a\n5,6:7,8:b\n",
            b"@timeStamps true\n@targetLabel true\n@data\n(0,1),(1,2):(0,3),(1,4):0.5\n",
            b"1\t0.5\t0.25\tNaN\n2\t1\t2\t3\n",
        ],
        "npy": [npy(NUMBERS.astype(kind)) for kind in ("<f4", ">i2", "<f2", "U2")]
        + [npy(NUMBERS.T)],
        "other_tables": [
            b"@relation r\n@attribute 'a b' real\n@attribute c {x,y}\n@data\n1,x\n?,'y'\n",
            b"@attribute s relational\n@attribute t real\n@end s\n@attribute c {x}\n@data\n"
            b"'1,2\\n3,4',x\n",
            b"#\n@attribute n string\n@attribute s date\n@frequency monthly\n@data\n"
            b"T1:2020-01-31 00-00-00:1,?,3\n",
            b'{"payload": {"interval_ms": 10, "sensors": [{"name": "x"}], "values": [[1], [2]]}}',
        ],
        "xlsx": [WORKBOOK],
        "images": [bmp(mode) for mode in ("1", "L", "RGB", "RGBA")]
        + [b"\0\0\x08\x03" + b"\0\0\0\2" * 3 + bytes(8), b"\0\0\x08\x01\0\0\0\2ab"],
        "safetensors": [safetensors.numpy.save({"w": NUMBERS.astype("float32")}, {"key": "value"})],
        "torch_model": [
            graph("conv", [0, 4, 2], padding=[1], padding_end=[0], stride=[1], groups=[1]),
            graph("linear", [0, 3, 2]),
            graph("group_norm", [0, 2, 2], dim=[1], num_groups=[2], eps=[0.1]),
            graph("scaled_dot_product_attention", [0, 0, 0, 3], causal=[1], dropout=[0.5]),
            graph("pool", [0], kind="max", kernel_size=[3], stride=[1], padding=[1]),
            graph("recurrence", [0, 2, 2, 3, 3], kind="tanh", reverse=[1]),
            graph("gather", [0, 2], dim=[-1]),
        ],
    }


def fuzz(name: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()[name]):
        (corpus / f"seed{index}").write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={BUILD}/{name}-"]
    done = subprocess.run(
        [BUILD / "bin/fuzz_parsers", corpus, *options],
        env=os.environ | {"TRAINHOST_FUZZ": name},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    shown = done.stderr.splitlines()[-2 if done.returncode == 0 else -45 :]
    print(f"{name}:", *shown, sep="\n  ", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of: {' '.join(seeds())} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        names = arguments.targets or list(seeds())
        results = list(pool.map(lambda name: fuzz(name, arguments.seconds), names))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
