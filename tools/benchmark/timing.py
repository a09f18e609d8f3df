"""The one method by which every contender is timed.

A contender has a call for each of several copies of a row's tensors, so many that a copy has left the caches when its
turn comes again. A round is one call that is not timed, and then the others between two marks of a clock. A figure is
the median round.
"""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from results import CaptureError
from torch import Tensor

Queue = Callable[[], object]
Round = Callable[[], float]  # runs one, and gives the seconds between the marks
Clock = Callable[[Queue, Queue], Round]  # of what leads in, and what is timed

MOST_COPIES = 33
LEAST_CALLS_ON_CARD = 8
LEAST_ROUNDS = 5


@dataclass
class Contender:
    calls: Sequence[Queue]
    clock: Clock
    results: Callable[[], Sequence[Tensor]] | None = None  # of the first call, if they are to be checked


def host_clock(lead: Queue, timed: Queue) -> Round:
    def one_round() -> float:
        lead()
        start = time.perf_counter()
        timed()
        return time.perf_counter() - start

    return one_round


def event_clock(lead: Queue, timed: Queue) -> Round:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)

    def one_round() -> float:
        lead()
        start.record()
        timed()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) / 1e3

    return one_round


def captured(queue: Queue) -> Queue:
    graph = torch.cuda.CUDAGraph()
    gc.disable()  # to free memory would break the capture
    try:
        with torch.cuda.graph(graph):
            queue()
    except Exception as error:
        raise CaptureError(error) from error
    finally:
        gc.enable()
    return lambda: graph.replay()


def graph_clock(lead: Queue, timed: Queue) -> Round:
    """Python is not timed."""
    return event_clock(captured(lead), captured(timed))


@dataclass
class Stopwatch:
    place: str  # PyTorch's name for where the tensors are
    span: int  # bytes that no cache holds
    seconds: float

    def clock(self, replayed: bool) -> Clock:
        return host_clock if self.place == "cpu" else graph_clock if replayed else event_clock

    def copies(self, moved: int) -> int:
        return min(MOST_COPIES, 1 + self.span // moved)

    def _eviction(self, copies: int) -> Queue:
        """Reads other memory. A card always does, which also keeps it busy while the round is being queued."""
        if self.place == "cuda":
            return torch.ones(self.span, device="cuda").sum  # type: ignore[no-any-return]
        # NumPy leaves no threads spinning.
        return torch.ones(self.span // 4 if copies == MOST_COPIES else 1).numpy().max  # type: ignore[no-any-return]

    def microseconds(self, contender: Contender, seconds: float = 0, rest: float = 0) -> float:
        calls, seconds = contender.calls, seconds or self.seconds
        count = max(len(calls) - 1, LEAST_CALLS_ON_CARD if self.place == "cuda" else 1)
        evict = self._eviction(len(calls))
        if self.place == "cpu":
            time.sleep(seconds)  # the last contender's threads stop spinning
        for call in calls:
            call()
        if rest and self.place == "cuda":
            torch.cuda.synchronize()
            time.sleep(rest)

        def timed() -> None:
            for at in range(1, 1 + count):
                calls[at % len(calls)]()

        one_round, times, start = contender.clock(calls[0], timed), list[float](), time.perf_counter()
        while not times or time.perf_counter() - start < (seconds if len(times) >= LEAST_ROUNDS else 10 * seconds):
            evict()
            times.append(one_round())
        return statistics.median(times) / count * 1e6

    def copy_gb_per_s(self) -> float:
        """Counts what is read and what is written. It lasts long enough to raise an idle card's clocks."""
        x = torch.randn(self.span // 2, device=self.place)
        y = torch.empty_like(x)
        copy = Contender([lambda: y.copy_(x)], self.clock(replayed=False))
        return float(2 * x.nbytes / self.microseconds(copy, 1 if self.place == "cuda" else 0) / 1e3)
