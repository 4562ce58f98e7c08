#!/usr/bin/env python3
"""Time each model of the zoo before and after onnxvet, on ONNX Runtime's CPU provider with all its optimizations.

The sessions take turns, so that drift hits all alike. A ratio is the median over the turns.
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
from onnxruntime.transformers import optimizer

LARGEST_RATIO = 1.05
FEWEST_TURNS = 4


def open_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # The idle session's threads would otherwise spin on the cores that the other one needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_turns(models: list[Path], args: argparse.Namespace) -> list[list[float]]:
    """For each turn, the seconds of each model. The first is the original."""
    sessions = [open_session(model, args.threads) for model in models]
    feeds = make_feeds(sessions[0], read_spec(models[0]))
    clock: Callable[[], float] = time.process_time if args.cpu_time else time.perf_counter

    def run(session: onnxruntime.InferenceSession) -> float:
        start = clock()
        session.run(None, feeds)
        return clock() - start

    # The first run plans the memory, and the second allocates it.
    for session in sessions * 2:
        run(session)
    turns: list[list[float]] = []
    deadline = time.perf_counter() + args.seconds
    while len(turns) < FEWEST_TURNS or time.perf_counter() < deadline:
        turns.append([run(session) for session in sessions])
    return turns


def write_peers(model: Path, folder: Path) -> list[Path]:
    """The result of ONNX Runtime's transformer optimizer, if the model's JSON file has a recipe for the CPU."""
    recipe = read_spec(model).get("expert")
    if not recipe or recipe["model_type"] == "unet":  # its operators have only GPU kernels
        return []
    optimizer.optimize_model(str(model), opt_level=0, **recipe).save_model_to_file(str(folder / "peer.onnx"))
    return [folder / "peer.onnx"]


def ratio_of(turns: list[list[float]], side: int) -> float:
    return statistics.median(turn[side] / turn[0] for turn in turns)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--flags", type=shlex.split, default=[], help="more arguments for onnxvet")
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each model")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that is not idle")
    args = parser.parse_args()
    models = find_models(parser, args)

    print(f"{machine()}; ONNX Runtime {onnxruntime.__version__}, threads: {args.threads}")
    print_header(["Model", "Turns", "Original (ms)", "Optimized (ms)", "Ratio", "Transformer optimizer's ratio"])
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "out.onnx"
        for model in models:
            subprocess.run([args.tool, model, result, "--no-validate", *args.flags], stdout=subprocess.PIPE, check=True)
            peers = write_peers(model, Path(scratch))
            turns = time_turns([model, result, *peers], args)
            ratios[model.stem] = ratio_of(turns, 1)
            medians = (f"{1000 * statistics.median(turn[side] for turn in turns):.2f}" for side in (0, 1))
            peers_ratio = f"{ratio_of(turns, 2):.3f}" if peers else ""
            print_row([model.stem, len(turns), *medians, f"{ratios[model.stem]:.3f}", peers_ratio])
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    print(f"\nGeometric mean {mean:.3f}; highest {ratios[worst]:.3f} ({worst})")
    return 0 if mean <= 1 and ratios[worst] <= LARGEST_RATIO else 1


if __name__ == "__main__":
    raise SystemExit(main())
