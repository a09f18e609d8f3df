"""Runs the tests that need a GPU, on a machine that needs no compiler; see docs/testing.md.

Each test is a process, and each verdict a line of the log. A later run leaves out what the same build has passed
there, so the checks can be spread over short loans of a card.
"""

import argparse
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("KILN_BUILD_DIR", ROOT / "build")).resolve()
TESTED = ("tests/test_ops", "tests/test_faults", "tests/test_large", "ops/*.so", "tests/operators/*.so",
          "tests/faults/*.so")
ALSO_PACKED = ("kiln", "tests/lib", "tests/random-kernels")
SETTLED = ("passed", "skipped")
OF_OTHER_TESTS = re.compile(r".*(Test is disabled|Running \d+ tests? from).*\n")


@dataclass(frozen=True)
class Check:
    program: str
    suite: str = ""
    sanitizer: str = ""
    alone: bool = False  # it takes most of a card's memory, or watches its own


CHECKS = {
    "operators": Check("test_ops"),
    "faults": Check("test_faults", suite="devices/", alone=True),
    "memcheck": Check("test_ops", sanitizer="memcheck"),
    "racecheck": Check("test_ops", sanitizer="racecheck"),
    "large": Check("test_large", alone=True),
}


def files_of(patterns: tuple[str, ...]) -> list[Path]:
    for pattern in patterns:
        if not any(BUILD.glob(pattern)):
            sys.exit(f"{BUILD} has no {pattern}: build it, or set KILN_BUILD_DIR")
    return sorted(path for pattern in patterns for path in BUILD.glob(pattern))


def tests_of(check: Check) -> list[str]:
    listing = subprocess.check_output([BUILD / "tests" / check.program, "--list"], text=True)
    tests, suite = [], ""
    for line in listing.splitlines():
        if heading := re.match(r"(\w+): \d+ tests?$", line):
            suite = heading[1]
        else:
            tests.append(f"{suite}/{line.split()[1]}")
    return [test for test in tests if test.startswith(check.suite)]


def verdict_of(status: int, output: str) -> str:
    # The sanitizer watches a child of the test, so its report counts even where the status does not show it.
    if status or "crashed during" in output or re.search(r"SUMMARY: [1-9]", output):
        return "failed"
    if "Tested: 1 | Passing: 1" in output:
        return "skipped" if "NOT RUN" in output else "passed"
    return "skipped" if "[SKIP]" in output else "failed"


class Run:
    def __init__(self, log: Path, stop_after: float | None) -> None:
        digest = hashlib.sha256()
        for path in files_of(TESTED):
            digest.update(path.read_bytes())
        self.build = digest.hexdigest()[:16]
        self.log = log
        self.deadline = None if stop_after is None else time.monotonic() + stop_after
        self.lock = threading.Lock()
        self.verdicts: dict[tuple[str, str, str], str] = {}
        for number, line in enumerate(log.read_text().splitlines() if log.exists() else [], 1):
            try:
                entry = json.loads(line)
                if entry["build"] == self.build:
                    self.verdicts[entry["check"], entry["device"], entry["test"]] = entry["verdict"]
            except (ValueError, KeyError, TypeError):
                sys.exit(f"{log}:{number}: this is not a line of a log of checks")

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def try_test(self, name: str, device: str, test: str) -> None:
        if self.verdicts.get((name, device, test)) in SETTLED or self.seconds_left() == 0:
            return
        check = CHECKS[name]
        command = [str(BUILD / "tests" / check.program), "-j1", "--verbose", "--color=never", "--filter", test]
        variables = {"KILN_TEST_DEVICE": device, "KILN_BUILD_DIR": str(BUILD), "KILN_SOURCE_DIR": str(ROOT)}
        if check.sanitizer:
            command[:0] = ["compute-sanitizer", "--tool", check.sanitizer, "--target-processes", "all",
                           "--error-exitcode", "9", "--require-cuda-init", "no"]
            variables["KILN_TEST_THOROUGH"] = "0"
        start = time.monotonic()
        with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              text=True, errors="replace", start_new_session=True) as process:
            try:
                output = OF_OTHER_TESTS.sub("", process.communicate(timeout=self.seconds_left())[0])
                verdict = verdict_of(process.returncode, output)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                output, verdict = "", "stopped"
        entry = {"build": self.build, "check": name, "device": device, "test": test, "verdict": verdict,
                 "seconds": round(time.monotonic() - start, 1)}
        with self.lock, self.log.open("a") as log:
            self.verdicts[name, device, test] = verdict
            print(json.dumps(entry), file=log)
            if verdict != "passed":
                print(f"{verdict}: {name} on {device}: {test}\n{output[-1500:]}".rstrip(), flush=True)


def run(options: argparse.Namespace) -> int:
    state = Run(options.log, options.stop_after)
    found: set[str] = set()
    for name in options.checks:
        check = CHECKS[name]
        devices = [device for device in options.devices if device.startswith("cuda") or not check.sanitizer]
        tests = [test for test in tests_of(check) if re.search(options.tests, test)]
        with ThreadPoolExecutor(1 if check.alone else options.jobs) as pool:
            for job in [pool.submit(state.try_test, name, device, test) for test in tests for device in devices]:
                job.result()
        for device in devices if tests else []:
            counts = Counter(state.verdicts.get((name, device, test), "left") for test in tests)
            print(f"{name} on {device}: " + ", ".join(f"{n} {word}" for word, n in sorted(counts.items())), flush=True)
            found.update(counts)
    if not found:
        sys.exit("no test matches")
    return 1 if "failed" in found else 3 if found - set(SETTLED) else 0


def pack(options: argparse.Namespace) -> int:
    paths = files_of(TESTED + ALSO_PACKED)
    with tarfile.open(options.file, "w:xz", preset=1) as archive:
        for path in paths:
            archive.add(path, path.relative_to(BUILD))
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    packing = commands.add_parser("pack", help="write what the other machine needs of the build, as a .tar.xz")
    packing.add_argument("file", type=Path)
    packing.set_defaults(command=pack)
    running = commands.add_parser("run", help="the status is 1 after a failure, and 3 if tests are left")
    running.add_argument("devices", nargs="+")
    running.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    running.add_argument("--tests", default="", metavar="REGEX")
    running.add_argument("--log", type=Path, default=BUILD / "gpu-checks.jsonl")
    running.add_argument("--jobs", type=int, default=os.cpu_count())
    running.add_argument("--stop-after", type=float, metavar="SECONDS")
    running.set_defaults(command=run)
    options = parser.parse_args()
    try:
        return int(options.command(options))
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    sys.exit(main())
