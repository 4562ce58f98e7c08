#!/usr/bin/env python3
"""Measure onnxvet's CUDA backend beside ONNX Runtime's CUDA provider.

verdict   Seconds for a whole `onnxvet compare` of a model with its optimized form, without the CPU reference.
          Exits 1 if the CUDA backend needs over 0.7 of the provider's time, in geometric mean.
latency   Steady milliseconds with TF32 on both sides. Exits 1 above 0.9 in geometric mean.

Each model runs at its first set of shapes. ONNXVET_ORT_LIBRARY chooses the ONNX Runtime.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from common import find_models, make_parser, print_header, print_row, read_spec

BACKENDS = ("ort-cuda", "cuda")
RUNS = 100


@dataclass
class Subject:
    tool: str
    model: Path
    scratch: Path

    def run(self, *arguments: str | Path) -> dict[str, Any] | None:
        """The report of a command on this model's inputs, or None if it did not succeed."""
        spec = read_spec(self.model)
        command = [self.tool, *arguments, "--json"]
        for name, shape in spec.get("shapes", [{}])[0].items():
            command += ["--test-shape", f"{name}:{','.join(map(str, shape))}"]
        for name, (low, high) in spec.get("ranges", {}).items():
            command += ["--test-range", f"{name}:{low},{high}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return dict(json.loads(done.stdout))
        print(*arguments, "failed:", " ".join((done.stderr + done.stdout).split())[:900], file=sys.stderr)
        return None

    def optimized(self) -> Path:
        result = self.scratch / "optimized.onnx"
        result.unlink(missing_ok=True)
        self.run("optimize", self.model, result, "--no-validate")
        return result

    def milliseconds(self, backend: str, *models: Path) -> list[float]:
        report = self.run("bench", *models, "--backend", backend, "--tf32", "--runs", str(RUNS))
        return [entry["median_ms"] for entry in report["models"]] if report else [math.nan] * len(models)


def verdict(subject: Subject) -> list[float]:
    result = subject.optimized()

    def seconds(backend: str) -> float:
        start = time.perf_counter()
        report = subject.run("compare", subject.model, result, "--backend", backend, "--no-cpu-reference")
        return time.perf_counter() - start if report else math.nan

    return [seconds(backend) for backend in BACKENDS]


def latency(subject: Subject) -> list[float]:
    return [subject.milliseconds(backend, subject.model)[0] for backend in BACKENDS]


@dataclass
class Measure:
    row: Callable[[Subject], list[float]]
    columns: Sequence[str]
    limit: float


MEASURES = {
    "verdict": Measure(verdict, ["ONNX Runtime (s)", "onnxvet (s)"], 0.7),
    "latency": Measure(latency, ["ONNX Runtime (ms)", "onnxvet (ms)"], 0.9),
}


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--measure", choices=MEASURES, required=True)
    args = parser.parse_args()
    measure = MEASURES[args.measure]
    models = find_models(parser, args)

    print_header(["Model", *measure.columns, "Ratio"])
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            row = measure.row(Subject(args.tool, model, Path(scratch)))
            ratio = row[1] / row[0]
            print_row([model.stem, *("failed" if math.isnan(cell) else f"{cell:.2f}" for cell in (*row, ratio))])
            if not math.isnan(ratio):
                ratios.append(ratio)
    if not ratios:
        return 1
    print(f"\n{len(ratios)} of {len(models)} measured.", end=" ")
    print(f"Geometric mean {statistics.geometric_mean(ratios):.3f}; highest {max(ratios):.3f}")
    return 0 if statistics.geometric_mean(ratios) <= measure.limit else 1


if __name__ == "__main__":
    raise SystemExit(main())
