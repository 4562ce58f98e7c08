#!/usr/bin/env python3
"""Compare onnxvet with onnxsim and onnxslim over the zoo: nodes left, and seconds of the whole process.

Prints a Markdown table and geometric means. It times the tools and does not check their results.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
from common import find_models, machine, make_parser, print_header, print_row, read_spec

TIME_LIMIT = 300  # seconds


@dataclass
class Result:
    seconds: float
    nodes: int


@dataclass
class Row:
    name: str
    dynamic: bool
    nodes: int
    ours: Result | None
    validated: Result | None
    copy: Result | None
    peers: list[Result | None]

    def best_peer(self) -> Result | None:
        """The least time and the fewest nodes, whichever peer reached each."""
        done = [peer for peer in self.peers if peer]
        return Result(min(p.seconds for p in done), min(p.nodes for p in done)) if done else None


def count_nodes(path: Path) -> int:
    """Every node but Constant, in subgraphs too. A call of a local function counts as its body."""
    model = onnx.load(path, load_external_data=False)
    bodies = {(f.domain, f.name, f.overload): f.node for f in model.functions}
    count, pending = 0, list(model.graph.node)
    while pending:
        node = pending.pop()
        pending += [n for attribute in node.attribute for graph in (attribute.g, *attribute.graphs) for n in graph.node]
        if (call := (node.domain, node.op_type, node.overload)) in bodies:
            pending += bodies[call]
        else:
            count += node.op_type != "Constant"
    return count


def measure(tool: str, model: Path, output: Path, flags: Sequence[str] = (), runs: int = 1) -> Result | None:
    """The median time of `TOOL MODEL OUTPUT FLAGS`, or None if it fails."""
    times = []
    for _ in range(runs):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        try:
            subprocess.run([tool, model, output, *flags], capture_output=True, check=True, timeout=TIME_LIMIT)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
            return None
        times.append(time.perf_counter() - start)
    return Result(statistics.median(times), count_nodes(output)) if output.exists() else None


def measure_model(model: Path, args: argparse.Namespace, output: Path) -> Row:
    return Row(
        name=model.stem,
        dynamic=len(read_spec(model).get("shapes", [])) > 1,
        nodes=count_nodes(model),  # first, so that every tool finds the file in the page cache
        ours=measure(args.tool, model, output, ["--no-validate"], args.runs),
        validated=measure(args.tool, model, output, ["--device", "cpu", "--require", "cpu"]),
        copy=measure("cp", model, output, ["--reflink=never"], args.runs),
        peers=[measure(peer, model, output) for peer in args.peers],
    )


def print_model(row: Row) -> None:
    nodes = [result.nodes if result else "failed" for result in (row.ours, *row.peers)]
    seconds = [f"{r.seconds:.3f}" if r else "failed" for r in (row.ours, row.validated, *row.peers, row.copy)]
    print_row([row.name + ("*" if row.dynamic else ""), row.nodes, *nodes, *seconds])


def print_ratio(title: str, ratios: dict[str, float]) -> None:
    if not ratios:
        return
    extremes = (
        f"{ratios[name]:.2f} ({name})" for name in (pick(ratios, key=ratios.__getitem__) for pick in (min, max))
    )
    print_row([title, len(ratios), f"{statistics.geometric_mean(ratios.values()):.2f}", *extremes])


def print_summary(rows: list[Row]) -> None:
    paired = [(row, row.ours, peer) for row in rows if row.ours and (peer := row.best_peer())]
    print("\n\\* has dynamic axes")
    print_header(["Ratio", "Models", "Geometric mean", "Least", "Most"])
    print_ratio("Nodes over the better peer's", {row.name: ours.nodes / peer.nodes for row, ours, peer in paired})
    print_ratio(
        "The same, with dynamic axes", {row.name: ours.nodes / peer.nodes for row, ours, peer in paired if row.dynamic}
    )
    print_ratio(
        "Speed-up over the faster peer, `--no-validate`",
        {row.name: peer.seconds / ours.seconds for row, ours, peer in paired},
    )
    print_ratio(
        "Speed-up over the faster peer, validated on the CPU",
        {row.name: peer.seconds / row.validated.seconds for row, _, peer in paired if row.validated},
    )
    print_ratio(
        "Time over `cp`'s, `--no-validate`",
        {row.name: row.ours.seconds / row.copy.seconds for row in rows if row.ours and row.copy},
    )


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--peers", nargs="*", default=["onnxsim", "onnxslim"], help="each is called as PEER IN OUT")
    parser.add_argument("--runs", type=int, default=3, help="repeats of the two commands that take milliseconds")
    args = parser.parse_args()
    models = find_models(parser, args)
    if missing := [peer for peer in args.peers if not shutil.which(peer)]:
        parser.error(f"cannot run {', '.join(missing)}; pip install onnxsim onnxslim onnxruntime")

    print(machine())
    peers = [Path(peer).name for peer in args.peers]
    timed = ["onnxvet", "validated", *peers, "cp"]
    print_header(["Model", "Nodes", "onnxvet", *peers, *(f"{name} (s)" for name in timed)])
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            rows.append(measure_model(model, args, Path(scratch) / "out.onnx"))
            print_model(rows[-1])
    print_summary(rows)
    return 0 if all(row.ours and row.validated for row in rows) else 1


if __name__ == "__main__":
    raise SystemExit(main())
