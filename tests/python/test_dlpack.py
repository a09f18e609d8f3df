"""Tensors of a framework that Kiln knows only through DLPack. This module is that framework."""

import sys
import types
import weakref
from unittest import mock

import kiln
import numpy as np
from numpy.testing import assert_array_equal
from support import HOST, Case, close, noise, softmax


class Foreign:
    def __init__(self, producer, device=(1, 0)):
        self.producer, self.device = producer, device

    def __dlpack__(self, **options):
        return self.producer.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


from_dlpack = Foreign


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return self.producer.__dlpack__()


class DLPack(Case):
    def test_outputs_are_of_the_callers_framework(self):
        x = noise(3, 7)
        for kind in (Foreign, Legacy):
            y = kiln.ops.softmax(kind(x), device=HOST)
            self.assertIsInstance(y, Foreign)
            close(np.from_dlpack(y), softmax(x))

    def test_another_thread_may_be_half_way_through_importing_pytorch(self):
        class Unseen(Foreign):
            pass

        x = noise(3, 7)
        with mock.patch.dict(sys.modules, torch=types.ModuleType("torch")):
            close(np.from_dlpack(kiln.ops.softmax(Unseen(x), device=HOST)), softmax(x))

    def test_memory_is_borrowed_and_given_back(self):
        x, r, y = noise(2, 3), noise(3, 2).T, np.zeros(7, np.float32)
        out = Foreign(y[1:].reshape(2, 3))
        self.assertIs(kiln.ops.post_ops(Foreign(x), post="add(r)", r=Legacy(r), out=out, device=HOST), out)
        assert_array_equal(y, [0, *(x + r).flat])
        alive = weakref.ref(x)
        del x
        self.assertIsNone(alive())

    def test_bf16(self):
        x = np.array([0x3F808000, 0x3F818000, 0xC0400000], np.uint32).view(np.float32)
        y = kiln.ops.convert(x, to="bf16", device=HOST)
        assert_array_equal(y.bits, [0x3F80, 0x3F82, 0xC040])
        assert_array_equal(np.asarray(y), [1, 1.015625, -3])
        assert_array_equal(kiln.ops.post_ops(y, post="relu", device=HOST).bits, [0x3F80, 0x3F82, 0])
        assert_array_equal(np.from_dlpack(kiln.ops.convert(Legacy(y), to="f32", device=HOST)), np.asarray(y))

    def test_a_device_out_of_reach_is_refused(self):
        self.refused("device type 8", kiln.ops.softmax, Foreign(noise(2), (8, 0)), status=kiln.Status.UNSUPPORTED)
        on_gpu = Legacy(noise(2), (2, 1))
        self.refused(f"x is on cuda:1, which {HOST}", kiln.ops.softmax, on_gpu, device=HOST)
        self.refused("x is on cuda:1 and y is on host", kiln.ops.softmax, on_gpu, out=noise(2))
