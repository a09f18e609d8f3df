"""Plans rows with no device, and builds a folder that runs them where there is no compiler.

It has libkiln, and TARGET/OPERATOR.so with just the builds that the rows need, their chains baked in.
"""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rows import Row

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KILN_BUILD_DIR", ROOT / "build"))
LIBRARY = "libkiln.so.0"
CARD = "sm_90"


class KilnError(Exception):
    """What the `kiln` command said."""


def target_of(device: str) -> str:
    name, _, profile = device.partition("@")
    driver = name.partition(":")[0]
    return profile or (CARD if driver == "cuda" else driver)


def source_of(operator: str) -> Path:
    return ROOT / "ops" / f"{operator}.c"


def package_of(folder: Path, device: str, operator: str) -> Path:
    return folder / target_of(device) / f"{operator}.so"


def kiln(*words: object) -> str:
    done = subprocess.run([BUILD / "kiln", *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise KilnError(done.stderr.strip() or f"kiln ended with the status {done.returncode}")
    return done.stdout


def explain(row: Row, target: str) -> Any:
    return json.loads(
        kiln("explain", source_of(row.operator), "--target", target, "--no-tuning", "--json", *row.arguments)
    )


def choice_text(variant: str, knobs: dict[str, int]) -> str:
    return " ".join([variant, *(f"{name}={value}" for name, value in knobs.items() if value)])


def plan_text(row: Row, target: str) -> str:
    plan = explain(row, target)
    launches = (f"{launch['build']} {'x'.join(map(str, launch['grid']))}" for launch in plan["launches"])
    return f"{choice_text(plan['variant'], plan['knobs'])}; {', '.join(launches).replace('x1x1', '')}"


def cases_of(row: Row, target: str, every_candidate: bool) -> list[str]:
    """The profile `vulkan` cannot know the card's cores, on which the choice depends."""
    numbers = set[int]()
    if every_candidate or target == "vulkan":
        numbers = {c["number"] for c in explain(row, target)["candidates"] if c["applicable"] and not c["chosen"]}
    case = shlex.join(row.arguments)
    return [f"{case} # {row.name}", *(f"{case} --candidate {number}" for number in sorted(numbers))]


def build_package(folder: Path, device: str, rows: Sequence[Row], every_candidate: bool, jobs: int) -> None:
    """Of rows with one operator. After a failure there is no package, rather than an old one."""
    operator, target = rows[0].operator, target_of(device)
    package = package_of(folder, device, operator)
    package.parent.mkdir(parents=True, exist_ok=True)
    package.unlink(missing_ok=True)
    shapes = package.with_suffix(".txt")
    shapes.write_text("".join(f"{case}\n" for row in rows for case in cases_of(row, target, every_candidate)))
    with tempfile.TemporaryDirectory() as scratch:
        kiln("compile", source_of(operator), "--target", target, "--shapes", shapes, "-j", jobs, "-o", scratch)
        shutil.copy(Path(scratch, package.name), package)
    shutil.copy(BUILD / LIBRARY, folder)
