"""Calls each contender once for each row, with a profiler switched on for that call alone."""

from collections.abc import Sequence

import torch
from rows import Row
from session import Session
from workers import Settings


def call_once(rows: Sequence[Row], contenders: Sequence[str], settings: Settings) -> None:
    session = Session(settings)
    if session.place != "cuda":
        raise ValueError("`once` is for NVIDIA's profilers, and PyTorch sees no such GPU")
    for row in rows:
        for name in contenders:
            call = session.contender(row, name, candidate=0, replayed=False).calls[0]
            call()  # compiles and loads
            torch.cuda.synchronize()
            with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(f"{row.name} {name}"):
                call()
                torch.cuda.synchronize()
