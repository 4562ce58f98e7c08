"""Run random graphs on ONNX Runtime's CPU and CUDA providers, and write how each fares, one JSON object a line."""

import argparse
import contextlib
import json
import multiprocessing
import os
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

import onnxruntime
from generator import maker_of
from trial import Record, Risk, UnusableError, try_seeds

SEEDS_PER_JOB = 150
SECONDS_PER_STEP = 20


@dataclass
class Job:
    seeds: list[int]
    alone: bool = False


def serve(parent: Connection, placement: bool) -> None:
    onnxruntime.set_default_logger_severity(4)
    with contextlib.suppress(UnusableError):
        while job := parent.recv():
            for message in try_seeds(job.seeds, job.alone, placement):
                parent.send(message)
    os._exit(0)


class Worker:
    def __init__(self, placement: bool) -> None:
        self.pipe, child = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=serve, args=[child, placement], daemon=True)
        self.process.start()
        child.close()
        self.pending: list[int] = []
        self.risk = Risk([])
        self.last_heard = time.monotonic()

    def give(self, job: Job) -> None:
        self.pending, self.last_heard = list(job.seeds), time.monotonic()
        self.pipe.send(job)

    def receive(self) -> Iterator[Record]:
        """Raises EOFError or ConnectionError once the process is dead."""
        while self.pipe.poll():
            message, self.last_heard = self.pipe.recv(), time.monotonic()
            if isinstance(message, Risk):
                self.risk = message
            else:
                self.pending.remove(message["seed"])
                yield message
        if self.pending and time.monotonic() > self.last_heard + SECONDS_PER_STEP:
            self.process.kill()

    def bury(self, jobs: deque[Job]) -> Iterator[Record]:
        """Records the graph that killed it, or has the suspects tried alone. What it did not get to is a new job."""
        suspects = [record["seed"] for record in self.risk.records if record["seed"] in self.pending]
        if rest := [seed for seed in self.pending if seed not in suspects]:
            jobs.appendleft(Job(rest))
        if len(self.risk.records) == 1 and suspects:
            yield self.risk.records[0]
        elif suspects:
            jobs.appendleft(Job(suspects, alone=True))


def campaign(seeds: list[int], processes: int, placement: bool, end: float) -> Iterator[Record]:
    jobs = deque(Job(seeds[start : start + SEEDS_PER_JOB]) for start in range(0, len(seeds), SEEDS_PER_JOB))
    workers = [Worker(placement) for _ in range(processes)]
    while (jobs or any(worker.pending for worker in workers)) and time.monotonic() < end:
        for i, worker in enumerate(workers):
            try:
                yield from worker.receive()
                if jobs and not worker.pending:
                    worker.give(jobs.popleft())
            except (EOFError, ConnectionError):
                yield from worker.bury(jobs)
                workers[i] = Worker(placement)
        wait([worker.pipe for worker in workers], timeout=0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the seeds that it has already are not tried again")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=11_500, help="of graphs; the CPU provider runs nine in ten")
    parser.add_argument("--makers", nargs="+", help="only the graphs of these functions, such as multi_head")
    parser.add_argument("--placement", action="store_true", help="also host copies, and capture as a CUDA graph")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        parser.error("this ONNX Runtime has no CUDA provider")
    done = {json.loads(line)["seed"] for line in args.out.read_text().splitlines()} if args.out.exists() else set()
    seeds = [seed for seed in range(args.seed * 10**6, args.seed * 10**6 + args.count) if seed not in done]
    seeds = [seed for seed in seeds if not args.makers or maker_of(seed)[0].__name__ in args.makers]
    with args.out.open("a") as out:
        for record in campaign(seeds, args.jobs, args.placement, time.monotonic() + args.seconds):
            print(json.dumps(record), file=out, flush=True)


if __name__ == "__main__":
    main()
