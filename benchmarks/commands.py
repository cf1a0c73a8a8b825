"""The ``gradbook`` commands, as whole processes, beside stock papermill executing the same cells."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.measure import Row
from gradbook.batch.chapters import Chapter

CHAPTER = "hara-experiments"
OTHER_CHAPTERS = ["trap", "both-layers", "both-together", "kronecker"]
RATES = [0.1, 0.2, 0.3, 0.4]
T_MAX = 2000


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Resident memory, summed over the process and its descendants, at the worst of ten samples a second."""


def cost(folder: Path, program: str, *arguments: object) -> Cost:
    """Run a command in ``folder``, with a cache of that folder's own."""
    command = [str(part) for part in (Path(sys.executable).with_name(program), *arguments)]
    environment = os.environ | {"GRADBOOK_CACHE": str(folder / "cache")}
    began, cpu, peak = time.perf_counter(), _children_cpu(), 0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in [root, *root.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{(folder / 'log').read_text()}")
    return Cost(time.perf_counter() - began, _children_cpu() - cpu, peak)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rows(peers: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as stock:
        for chapter in [CHAPTER, *OTHER_CHAPTERS]:
            Path(stock, f"{chapter}.ipynb").write_text(json.dumps(Chapter.find(chapter).without_optional([])))

        def compare(name: str, command: list[object], *stock_runs: list[object], per: str = "call") -> Row:
            mine = cost(Path(ours), "gradbook", *command)
            theirs = sum(cost(Path(stock), "papermill", *run).seconds for run in stock_runs)
            baseline = "papermill" if len(stock_runs) == 1 else "papermill in a loop"
            return Row(name, mine.seconds, baseline, theirs, per, mine.peak_bytes)

        yield compare("gradbook --help", ["--help"], ["--help"])
        # Each has a seed of its own, so a warm run finds compiled code but not its result.
        runs = [("cold", T_MAX), ("warm", T_MAX), ("warm, next to no computation", 1)]
        for seed, (state, t_max) in enumerate(runs, 1):
            given: list[object] = ["-p", "seed", seed, "-p", "t_max", t_max]
            command = ["run", CHAPTER, *given, "--no-optional", "--out", "run"]
            yield compare(f"gradbook run, {state}", command, [f"{CHAPTER}.ipynb", "out.ipynb", *given])
        sweep = {"chapter": CHAPTER, "parameters": {"t_max": T_MAX}, "grid": {"eta": RATES}}
        Path(ours, "sweep.yml").write_text(json.dumps(sweep))
        loop: list[list[object]] = [
            [f"{CHAPTER}.ipynb", "out.ipynb", "-p", "t_max", T_MAX, "-p", "eta", eta] for eta in RATES
        ]
        yield compare(
            "gradbook sweep", ["sweep", "sweep.yml", "--out", "sweep"], *loop, per=f"{len(RATES)} runs"
        )
        for chapter in OTHER_CHAPTERS:
            command = ["run", chapter, "--no-optional", "--out", chapter]
            yield compare(f"gradbook run {chapter}", command, [f"{chapter}.ipynb", "out.ipynb"])


def build_rows(scales: tuple[str, ...] = ("quick", "full")) -> Iterator[Row]:
    """Each build from an empty cache and again, beside its own CPU time, which one core would need."""
    for scale in scales:
        with tempfile.TemporaryDirectory() as folder:
            for state, more in {"cold": [], "warm": [], "warm, --pdf": ["--pdf"]}.items():
                built = cost(
                    Path(folder), "gradbook", "build", *more, *(["--quick"] if scale == "quick" else [])
                )
                name = f"gradbook build, {scale}, {state}"
                yield Row(name, built.seconds, "its CPU time", built.cpu_seconds, "book", built.peak_bytes)
