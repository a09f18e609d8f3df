"""Times Kiln beside its peers, and checks its results. docs/benchmarks.md is the manual."""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import packages
import report
from chart import Chart
from results import PEERS, Result, read_results
from rows import Catalogue, Row
from run import Run
from workers import Settings, Worker, WorkerError

ROWS_HELP = "rows, as M3 or M14-c30-u8; patterns, as 'M1?-c*'; or the groups M, X, sweep (the default) and X-bf16"


def on_cpu(args: argparse.Namespace) -> bool:
    kinds = {device.startswith("cpu") for device in args.devices}
    if len(kinds) > 1:
        raise ValueError("the CPU has other sizes and peers than a GPU, so it takes a run of its own")
    return True in kinds


def rows_of(args: argparse.Namespace) -> list[Row]:
    catalogue = Catalogue("f32", args.shrink or 16) if on_cpu(args) else Catalogue("f16", args.shrink or 1)
    return catalogue.select(args.rows or ["M", "X", "sweep"])


def explain(args: argparse.Namespace) -> bool:
    for row in rows_of(args):
        print(row.name, row.operator, *row.arguments)
        for target in map(packages.target_of, args.devices):
            print(f"    {target}: {packages.plan_text(row, target)}", flush=True)
    return True


def build(args: argparse.Namespace) -> bool:
    rows, good = rows_of(args), True
    programs = "kiln", "kiln-compile", "kiln_shared"
    subprocess.run(["cmake", "--build", packages.BUILD, "-j", str(args.jobs), "--target", *programs], check=True)
    for operator in dict.fromkeys(row.operator for row in rows):
        for device in args.devices:
            print(packages.package_of(args.out, device, operator), flush=True)
            try:
                packages.build_package(
                    args.out, device, [r for r in rows if r.operator == operator], args.all, args.jobs
                )
            except packages.KilnError as error:
                print(error, file=sys.stderr)
                good = False
    return good


def write_report(results: list[Result], folder: Path) -> None:
    (folder / "table.md").write_text(report.document(results))
    (folder / "chart.svg").write_text(str(Chart(results)))


def print_summary(results: list[Result]) -> None:
    print("", *filter(None, (report.remarks(results), report.summary(results))), sep="\n")


def prepare_environment(args: argparse.Namespace) -> None:
    """For the workers."""
    library = (args.packages or packages.BUILD) / packages.LIBRARY
    if not library.exists():
        raise ValueError(f"there is no {library}: {'`build` makes that folder' if args.packages else 'build Kiln'}")
    os.environ["KILN_LIBRARY"] = str(library.resolve())
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # there is a worker for each core already
    sys.path.insert(1, str(packages.ROOT / "tools" / "python"))
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])


def run(args: argparse.Namespace) -> bool:
    rows, cpu, start = rows_of(args), on_cpu(args), time.monotonic()
    peers = [peer for peer in args.peers or ["eager", "onnx" if cpu else "compiled"] if peer != "none"]
    if not set(peers) <= set(PEERS) or ("onnx" in peers and not cpu):
        raise ValueError("the peers are eager, compiled and, on the CPU, onnx; or none")
    prepare_environment(args)
    earlier, results, log = read_results(args.reuse) if args.reuse else [], list[Result](), args.out / "results.jsonl"
    args.out.mkdir(parents=True, exist_ok=True)

    def on_result(result: Result) -> None:
        if not results:  # until now the last run's results stay
            log.write_text("")
        results.append(result)
        result.append_to(log)

    def on_row(name: str) -> None:
        write_report(results, args.out)
        print(f"{time.monotonic() - start:3.0f}s", report.progress([r for r in results if r.row == name]), flush=True)

    megabytes, seconds, jobs = (1024, 0.25, 1) if cpu else (300, 0.04, min(16, len(os.sched_getaffinity(0))))
    settings = Settings(args.packages, cpu, args.megabytes or megabytes, args.seconds or seconds, args.timeout)
    workers = [Worker(settings) for _ in range(min(len(rows), args.jobs or jobs))]
    all_rows = Run(workers, [*peers, *args.devices], args.all, earlier, start + args.stop_after)
    try:
        all_rows.go(rows, on_result, on_row)
    finally:
        for worker in workers:
            worker.stop()
        print_summary(results)
        for contender, why in all_rows.unusable.items():
            print(f"- {contender} cannot be used: {why.splitlines()[0]}")
        if left := len(rows) - len({result.row for result in results}):
            print(f"- {left} of {len(rows)} rows were not run.")
    return not (left or all_rows.unusable or any(result.error for result in results))


def once(args: argparse.Namespace) -> bool:
    if not set(args.peers) <= {"eager", "compiled"}:
        raise ValueError("the peers are eager and compiled")
    prepare_environment(args)
    from once import call_once

    call_once(rows_of(args), [*args.peers, "cuda"], Settings(args.packages, False, 1, 0, 0))
    return True


def merge(args: argparse.Namespace) -> bool:
    latest = {(r.row, r.contender, r.candidate): r for path in args.files for r in read_results(path)}
    results = list(latest.values())
    args.out.mkdir(parents=True, exist_ok=True)
    write_report(results, args.out)
    print_summary(results)
    return True


def positive(text: str) -> float:
    if not float(text) > 0:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    positive(text)
    return int(text)


def words(text: str) -> list[str]:
    return list(dict.fromkeys(text.split(",")))


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    commands = whole.add_subparsers(required=True, metavar="COMMAND")
    running = commands.add_parser("run", help="time rows, and write results.jsonl, table.md and chart.svg")
    building = commands.add_parser("build", help="compile what rows need, for a machine with no compiler")
    explaining = commands.add_parser("explain", help="show rows' arguments and plans, with no device")
    merging = commands.add_parser("report", help="make the table and the chart from the results of runs")
    profiling = commands.add_parser("once", help="call each row once through CUDA, for a profiler to watch")
    for command, function in (running, run), (building, build), (explaining, explain), (merging, merge):
        command.set_defaults(function=function)
    profiling.set_defaults(function=once, devices=["cuda"], shrink=None, threads=None)
    profiling.add_argument("--peers", type=words, default=[], help="eager or compiled; by default none")
    for command in running, profiling:
        command.add_argument("--packages", type=Path, help="the folder that `build` made; without it, the JIT compiles")
    for command in running, building, explaining, profiling:
        command.add_argument("rows", nargs="*", help=ROWS_HELP)
    for command in running, building, explaining:
        command.add_argument("--devices", type=words, default="cuda,vulkan", help="cuda,vulkan by default; or cpu")
        command.add_argument("--shrink", type=count, help="divide the work by this; by default 1, on the CPU 16")
    for command, folder in (running, "results"), (building, "packages"), (merging, "results"):
        default = packages.BUILD / "benchmark" / folder
        command.add_argument("-o", dest="out", type=Path, default=default, help=f"by default build/benchmark/{folder}")
    for command in running, building:
        command.add_argument("--all", action="store_true", help="every applicable candidate, besides the chosen one")
    building.add_argument("-j", dest="jobs", type=count, default=len(os.sched_getaffinity(0)), help="threads")
    merging.add_argument("files", nargs="+", type=Path, help="each a results.jsonl; later ones prevail")
    option = running.add_argument
    option("--peers", type=words, help="by default eager,compiled, and on the CPU eager,onnx; or none")
    option("--reuse", type=Path, help="take peers' times from this results.jsonl, where it has them for this hardware")
    option("--stop-after", type=positive, default=math.inf, help="start no row after so many seconds")
    option("--timeout", type=positive, default=90, help="seconds for one contender on one row; by default 90")
    option("--seconds", type=positive, help="of rounds for each contender; by default 0.04, on the CPU 0.25")
    option("--megabytes", type=count, help="that a row's copies span; by default 300, on the CPU 1024")
    option("--threads", type=count, help="use the first so many of the allowed processors")
    option("-j", dest="jobs", type=count, help="processes that compile; by default up to 16, on the CPU 1")
    return whole


if __name__ == "__main__":
    arguments = parser().parse_args()
    try:
        sys.exit(not arguments.function(arguments))
    except (ValueError, OSError, WorkerError, packages.KilnError, subprocess.CalledProcessError) as failure:
        sys.exit(f"benchmark: {failure}")
