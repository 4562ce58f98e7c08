#!/usr/bin/env python3
"""Time each model of the zoo before and after onnxvet, on ONNX Runtime's CPU provider with all its optimizations.

The two sessions take turns, so that drift hits both alike. The ratio is the median over the pairs of runs.
Exits 1 if the zoo is slower in geometric mean, or a model by more than 5%.
"""

import argparse
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime
from common import find_models, machine, make_feeds, make_parser, print_header, print_row, read_spec

LARGEST_RATIO = 1.05
FEWEST_PAIRS = 4


def open_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # The idle session's threads would otherwise spin on the cores that the other one needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_pairs(original: Path, result: Path, args: argparse.Namespace) -> list[tuple[float, float]]:
    """Seconds before and after, for each pair of runs."""
    sessions = [open_session(model, args.threads) for model in (original, result)]
    feeds = make_feeds(sessions[0], read_spec(original))
    clock: Callable[[], float] = time.process_time if args.cpu_time else time.perf_counter

    def run(side: int) -> float:
        start = clock()
        sessions[side].run(None, feeds)
        return clock() - start

    # The first run plans the memory, and the second allocates it.
    for side in (0, 1, 0, 1):
        run(side)
    pairs: list[tuple[float, float]] = []
    deadline = time.perf_counter() + args.seconds
    while len(pairs) < FEWEST_PAIRS or time.perf_counter() < deadline:
        before, after = run(0), run(1)
        pairs.append((before, after))
    return pairs


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more arguments for onnxvet")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each model")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that is not idle")
    args = parser.parse_args()
    models = find_models(parser, args)

    print(f"{machine()}; ONNX Runtime {onnxruntime.__version__}, threads: {args.threads}")
    print_header(["Model", "Pairs of runs", "Original (ms)", "Optimized (ms)", "Ratio"])
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "out.onnx"
        for model in models:
            subprocess.run([args.tool, model, result, "--no-validate", *args.flags], stdout=subprocess.PIPE, check=True)
            pairs = time_pairs(model, result, args)
            ratios[model.stem] = statistics.median(after / before for before, after in pairs)
            medians = (f"{1000 * statistics.median(side):.2f}" for side in zip(*pairs, strict=True))
            print_row([model.stem, len(pairs), *medians, f"{ratios[model.stem]:.3f}"])
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    print(f"\nGeometric mean {mean:.3f}; highest {ratios[worst]:.3f} ({worst})")
    return 0 if mean <= 1 and ratios[worst] <= LARGEST_RATIO else 1


if __name__ == "__main__":
    raise SystemExit(main())
