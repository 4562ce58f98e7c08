"""What the benchmarks share: the zoo's models, their inputs, and Markdown tables."""

import argparse
import json
import platform
import shutil
from collections.abc import Iterable, Sequence
from os import cpu_count
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
Feeds = dict[str, np.ndarray]
DTYPES: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--zoo", type=Path, default=ROOT / ".zoo", help="the folder that hydrate.py filled")
    parser.add_argument("--tool", default=str(ROOT / "build/release/bin/onnxvet"))
    return parser


def find_models(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[Path]:
    models = {path.stem: path for path in sorted(args.zoo.glob("*.onnx"))}
    if not models:
        parser.error(f"no models in {args.zoo}; run bench/hydrate.py {args.zoo}")
    if unknown := [name for name in args.names if name not in models]:
        parser.error(f"no model named {', '.join(unknown)} in {args.zoo}")
    if not shutil.which(args.tool):
        parser.error(f"cannot run {args.tool}")
    return [models[name] for name in args.names or models]


def read_spec(model: Path) -> dict[str, Any]:
    """The input shapes and value ranges that lie beside a model."""
    sidecar = model.with_suffix(".json")
    return json.loads(sidecar.read_text()) if sidecar.exists() else {}


def make_feeds(session: onnxruntime.InferenceSession, spec: dict[str, Any], index: int = 0) -> Feeds:
    """Seeded inputs of one of the model's sets of shapes."""
    random = np.random.default_rng(index)
    shapes = spec.get("shapes", [{}])[index]
    feeds = {}
    for info in session.get_inputs():
        dtype = np.dtype(DTYPES[info.type])
        shape = shapes.get(info.name, info.shape)
        low, high = spec.get("ranges", {}).get(info.name, (-1, 1) if dtype.kind == "f" else (0, 1))
        values = random.uniform(low, high, shape) if dtype.kind == "f" else random.integers(low, high + 1, shape)
        feeds[info.name] = values.astype(dtype)
    return feeds


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {cpu_count()} cores"


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(titles: Sequence[str]) -> None:
    """The first column holds names, and the others numbers."""
    print()
    print_row(titles)
    print("|---|" + "--:|" * (len(titles) - 1))
