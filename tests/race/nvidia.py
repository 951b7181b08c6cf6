"""ktune's times beside those of Nsight Compute and cuBLAS."""

import ctypes
import shutil
import tempfile
import time
from pathlib import Path

from tuners import Config, events, only

CALLS = 50


def against_nsight(job: Path, winner: Config) -> None:
    if not shutil.which("ncu"):
        print("  skipped Nsight Compute: `ncu` is not on the PATH")
        return
    counter = "gpu__time_duration.sum"
    with tempfile.TemporaryDirectory() as folder:
        copy = only(job, [winner], folder)
        _, said = events("run", str(copy), "--observe", f"ncu:{counter}")
    found = next(event for event in said if event["event"] == "winner")
    ratio = found["time_ms"] * 1e6 / found["metrics"][counter]
    print(f"  its gated time is {ratio:.3f} times Nsight Compute's")


def cublas_milliseconds(side: int) -> float:
    """A product of square matrices in plain f32, as the example's is."""
    runtime, blas = ctypes.CDLL("libcudart.so"), ctypes.CDLL("libcublas.so")

    def succeed(status: int) -> None:
        if status != 0:
            raise RuntimeError(f"CUDA or cuBLAS failed with status {status}")

    handle, size = ctypes.c_void_p(), ctypes.c_size_t(4 * side * side)
    a, b, c = matrices = [ctypes.c_void_p() for _ in range(3)]
    succeed(blas.cublasCreate_v2(ctypes.byref(handle)))
    for matrix in matrices:
        succeed(runtime.cudaMalloc(ctypes.byref(matrix), size))
        succeed(runtime.cudaMemset(matrix, 0x3C, size))
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))

    def mean_of_calls() -> float:
        started = time.monotonic()
        for _ in range(CALLS):
            operands = (one, a, side, b, side, zero, c, side)
            succeed(blas.cublasSgemm_v2(handle, 0, 0, side, side, side, *operands))
        succeed(runtime.cudaDeviceSynchronize())
        return (time.monotonic() - started) * 1e3 / CALLS

    return min(mean_of_calls() for _ in range(3))
