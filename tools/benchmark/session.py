"""What a worker process does: it holds one row's data at a time, and readies or times one contender on it."""

import ctypes
import functools
import os
from dataclasses import replace

import kiln
import torch
import with_kiln
import with_pytorch
from data import TYPES, Tensors, difference, random_inputs
from packages import choice_text
from results import PEERS, CaptureError, Result
from rows import Row
from timing import Contender, Stopwatch
from workers import Settings

REST_SECONDS = 0.3  # matrix units make a card lower its clocks, which would slow whoever is timed next


class Loaded:
    """A row's inputs, and what they should give."""

    def __init__(self, row: Row, watch: Stopwatch) -> None:
        self.row, self.inputs = row, random_inputs(row, watch.place)
        self.expected = with_pytorch.reference(row, self.inputs)
        size = TYPES[row.dtype].itemsize
        self.moved: int = sum(x.nbytes for x in self.inputs.values())
        self.moved += sum(y.numel() * size if y.is_floating_point() else y.nbytes for y in self.expected)
        self.count = watch.copies(self.moved)
        self.in_buffers: dict[str, list[dict[str, kiln.Buffer]]] = {}

    @functools.cached_property
    def copies(self) -> list[Tensors]:
        return [self.inputs, *({name: x.clone() for name, x in self.inputs.items()} for _ in range(1, self.count))]


def keep_freed_memory() -> None:
    """So that no contender on the CPU pays for fresh pages."""
    m_trim_threshold, m_mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(m_mmap_max, 0)
    ctypes.CDLL(None).mallopt(m_trim_threshold, 2**31 - 1)


class Session:
    def __init__(self, settings: Settings) -> None:
        self.packages, self.threads = settings.packages, len(os.sched_getaffinity(0))
        self.place = "cuda" if not settings.on_cpu and torch.cuda.is_available() else "cpu"
        self.watch = Stopwatch(self.place, settings.megabytes * 10**6, settings.seconds)
        self.loaded: Loaded | None = None
        torch.backends.cudnn.allow_tf32 = False  # f32 means f32 to Kiln, and to the reference
        torch.set_num_threads(self.threads if self.place == "cpu" else 1)
        if self.place == "cpu":
            keep_freed_memory()

    @functools.cached_property
    def compiler(self) -> with_pytorch.Compiler:
        return with_pytorch.Compiler()

    def survives(self, error: Exception) -> bool:
        """A fault on a card spoils the whole process."""
        if isinstance(error, CaptureError) or getattr(error, "status", None) == kiln.Status.DEVICE_FAILED:
            return False
        try:
            if self.place == "cuda":
                torch.cuda.synchronize()
        except RuntimeError:
            return False
        return True

    def describe(self, contender: str) -> str:
        if contender not in PEERS:
            device = with_kiln.device_named(contender)
            return f"Kiln on {device.description}, as {device.profile}"
        where = torch.cuda.get_device_name() if self.place == "cuda" else f"the CPU, threads: {self.threads}"
        if contender != "onnx":
            return f"PyTorch {torch.__version__} on {where}"
        import with_onnx

        return f"{with_onnx.VERSION} on {where}"

    def copy_gb_per_s(self) -> float:
        return self.watch.copy_gb_per_s()

    def _load(self, row: Row) -> Loaded:
        if not self.loaded or self.loaded.row != row:
            self.unload()
            self.loaded = Loaded(row, self.watch)
        return self.loaded

    def unload(self) -> None:
        self.loaded = None
        if self.place == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()

    def ready(self, row: Row, contender: str, every_candidate: bool) -> list[int]:
        """Compiles, while other workers do. Gives the candidates to time besides the plan's own choice."""
        if self.place == "cuda" or contender == "compiled":  # the reference has PyTorch load its libraries
            inputs = self._load(row).inputs
        if contender == "compiled":
            self.compiler.compile_ahead(row, inputs)
        elif contender not in PEERS:
            with_kiln.plan_of(row, contender, self.packages, 0)
            return with_kiln.applicable(row, contender, self.packages) if every_candidate else []
        return []

    def _peer(self, data: Loaded, name: str, replayed: bool) -> Contender:
        if name == "onnx":
            import with_onnx

            return with_onnx.contender(data.row, data.inputs, data.count, data.expected)
        function = with_pytorch.function_of(data.row)
        function = self.compiler.compile(function) if name == "compiled" else function
        return Contender(with_pytorch.calls_of(data.row, function, data.copies), self.watch.clock(replayed))

    def _kiln(self, data: Loaded, name: str, plan: kiln.Plan, replayed: bool) -> Contender:
        if with_kiln.shares_memory(plan.device, self.place):
            return with_kiln.on_tensors(plan, data.copies, self.place, self.watch.clock(replayed))
        if name not in data.in_buffers:
            data.in_buffers[name] = with_kiln.buffer_copies(data.inputs, data.count, plan.device)
        return with_kiln.on_buffers(plan, data.in_buffers[name], self.place)

    def contender(self, row: Row, name: str, candidate: int, replayed: bool) -> Contender:
        data = self._load(row)
        if name in PEERS:
            return self._peer(data, name, replayed)
        return self._kiln(data, name, with_kiln.plan_of(row, name, self.packages, candidate), replayed)

    def measure(self, row: Row, result: Result, replayed: bool) -> Result:
        """Fills in a result that names its contender."""
        data, name = self._load(row), result.contender
        contender = self.contender(row, name, result.candidate, replayed)
        if name not in PEERS:
            choice = with_kiln.plan_of(row, name, self.packages, result.candidate).choice
            result.choice = choice_text(choice.variant, choice.knobs)
            if not choice.preferred and not result.candidate:
                result.note = "the package lacks the candidate that this device prefers; build it with --all"
        us = self.watch.microseconds(contender, rest=REST_SECONDS if row.name.startswith("X") else 0)
        wrong = difference(row, contender.results(), data.expected) if contender.results else ""
        return replace(result, us=us, bytes=data.moved, error=wrong)
