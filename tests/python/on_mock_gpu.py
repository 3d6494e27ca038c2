"""Run by test_python_gpu.py. The mock holds work back until something waits for it, and aborts at
exit if memory has leaked."""

import ctypes
import os
import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

import tosac

cuda = ctypes.CDLL("libcuda.so.1")
pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
pointer_of.argtypes, pointer_of.restype = (ctypes.py_object, ctypes.c_char_p), c_void_p
CUDA_0 = (2, 0)


def made_by(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def memory_at(address):
    """The mock's GPU memory is the host's."""
    return np.ctypeslib.as_array((ctypes.c_float * 64).from_address(address))


class OnGpu:
    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack_device__(self):
        return CUDA_0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        # The device follows the data's address.
        (ctypes.c_int32 * 2).from_address(pointer_of(capsule, b"dltensor") + 8)[:] = CUDA_0
        return capsule


def values_now(array, stream=-1):
    capsule = array.__dlpack__(stream=stream)
    return memory_at(c_void_p.from_address(pointer_of(capsule, b"dltensor")).value)[:32]


def main():
    program = tosac.load(sys.argv[1])
    assert program.device == "Mock GPU"
    context = made_by(cuda.cuDevicePrimaryCtxRetain, 7)

    def driver(function, *arguments):
        cuda.cuCtxPushCurrent_v2(context)
        assert function(*arguments) == 0
        made_by(cuda.cuCtxPopCurrent_v2)

    block, ours, theirs = c_void_p(), c_void_p(), c_void_p()
    driver(cuda.cuMemAlloc_v2, byref(block), c_size_t(256))
    driver(cuda.cuStreamCreate, byref(ours), 1)
    driver(cuda.cuStreamCreate, byref(theirs), 1)
    data = memory_at(block.value)
    data[:] = np.arange(64)
    x, strided = OnGpu(data[:32]), OnGpu(data[1::2])

    # With no stream known, the call is over when it returns.
    (result,) = program(x, strided)
    assert (result.dtype, result.shape, result.__dlpack_device__()) == ("float32", (32,), CUDA_0)
    assert values_now(result).tolist() == (data[:32] + data[1::2]).tolist()

    # With one, the arguments are read where they are, when the stream gets there.
    (result,) = program(x, x, stream=ours.value)
    (chained,) = program(result, x, stream=ours.value)
    assert x.streams == [1, *[ours.value] * 3]
    data[:32] = 5
    seen = values_now(chained, theirs.value)
    assert seen[0] != 15
    driver(cuda.cuStreamSynchronize, theirs)
    assert seen.tolist() == chained.numpy().tolist() == [15] * 32

    host = np.ones(32, np.float32)
    assert program(host, host)[0].tolist() == [2] * 32
    assert program(host, x)[0].numpy().tolist() == [6] * 32
    with pytest.raises(tosac.Error, match="input 1"):
        tosac.load(sys.argv[1], "sim")(host, x)

    if not (child := os.fork()):
        with pytest.raises(tosac.Error, match=r"after a fork.*spawn"):
            program(host, host)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

    driver(cuda.cuCtxSynchronize)
    driver(cuda.cuStreamDestroy_v2, ours)
    driver(cuda.cuStreamDestroy_v2, theirs)
    driver(cuda.cuMemFree_v2, block)
    cuda.cuDevicePrimaryCtxRelease_v2(7)
    print("done")


main()
