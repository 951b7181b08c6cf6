"""Times this checkout against the first release, whose source and command `scripts/race` provides."""

import argparse
import itertools
import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from tuners import HERE, KTUNE, Event, events, stamped_events, timed

ROOT = HERE.parent.parent
BASELINE = Path(os.environ.get("KTUNE_BASELINE", ROOT / "target" / "baseline"))
# The command and the source of each side.
SIDES = {"baseline": (str(BASELINE / "target/release/cargo-ktune"), BASELINE), "now": (KTUNE, ROOT)}

LARGE_OUTPUT_JOB = """
params.BLOCK = [256, 64, 128, 512]
params.ROUND = "range(6)"
launch = { block = "BLOCK", problem_size = 16777216 }
argument = [
    { name = "x", type = "float", size = 16777216, random = true },
    { name = "y", type = "float", size = 16777216, output = true },
    { name = "round", type = "int", value = "ROUND" },
]
[kernel]
entry = "k"
"""
LARGE_OUTPUT_KERNELS = {
    "opencl": "kernel void k(global const float *x, global float *y, int round) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }",
    "cuda": "__global__ void k(const float *x, float *y, int round) { int i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = 2 * x[i]; }",
}
MANY_CASES_JOB = """
kernel = { source = "void k(int *y, int n) { for (int i = 0; i < n; i++) y[i] = i + 1 + V - V; }", language = "c", entry = "k" }
params.V = [1, 2]
cases.n = "range(40, 60)"
argument = [{ name = "y", type = "int", size = "n", output = true }, { name = "n", type = "int", value = "n" }]
"""
# The stand-in driver runs any kernel named `twice` as `y = 2 * x`, and compiling is all that takes time.
COMPILED_JOB = """
kernel = { file = "kernel.cu", entry = "twice" }
launch = { block = 128, problem_size = 128 }
argument = [{ name = "x", type = "float", size = 128, random = true }, { name = "y", type = "float", size = 128, output = true }, { name = "n", type = "int", value = 128 }]
"""
TWICE = """
extern "C" __global__ void twice(const float *x, float *y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n + V) y[i] = 2 * x[i];
}
"""
HEAVY_HEADERS = "#include <cooperative_groups.h>\n#include <cuda_fp16.h>\n#include <mma.h>\n"
GEMM_DEFINES = "defines = { BLOCK_X = 16, BLOCK_Y = 16, TILE_M = 8, TILE_N = 8, STAGES = 2, TILE_K = 8, VECTOR = 4, MIN_BLOCKS = 1 }"


def report(what: str, unit: str, figures: dict[str, float], more_is_better: bool = False) -> None:
    old, new = figures["baseline"], figures["now"]
    print(f"{what}: {new:.4g} {unit} against {old:.4g}, {new / old if more_is_better else old / new:.2f} times as good")


def trials_of(command: str, job: Path, caches: str, *flags: str) -> list[tuple[float, Event]]:
    """Each trial of an exhaustive search, and when it ended."""
    said = stamped_events([command, "run", str(job), "--strategy", "brute_force", *flags], caches)
    return [(moment, event) for moment, event in said if event["event"] == "trial"]


def overhead_of_checks(command: str, backend: str) -> float:
    """The median milliseconds of a trial with 64 MB of output, without the kernel's own runs."""
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job.toml"
        job.write_text(f'{LARGE_OUTPUT_JOB}language = "{backend}"\nsource = "{LARGE_OUTPUT_KERNELS[backend]}"\n')
        trials = trials_of(command, job, folder, "--samples", "1", "--jobs", "1")
    # A trial runs the kernel for its check and for its sample.
    pairs = itertools.pairwise(trials)
    return statistics.median(1e3 * (end - start) - 2 * float(it["samples_ms"][0]) for (start, _), (end, it) in pairs)


def checks(args: argparse.Namespace) -> None:
    figures = {side: overhead_of_checks(command, args.backend) for side, (command, _) in SIDES.items()}
    report("a trial with 64 MB of output, without its kernel", "ms", figures)


def crate_for(side: str, program: Path) -> Path:
    """A copy of `program` that depends on one side's runtime. Its builds are kept between runs."""
    crate = ROOT / "target" / "race" / side
    shutil.rmtree(crate / "ktune", ignore_errors=True)
    shutil.copytree(program, crate, dirs_exist_ok=True, copy_function=shutil.copy)
    (crate / "src").mkdir(exist_ok=True)
    if (crate / "main.rs").exists():
        (crate / "main.rs").rename(crate / "src" / "main.rs")
    if side == "baseline":
        # The first release has no `outputs(..)`.
        for source in (crate / "src").rglob("*.rs"):
            source.write_text(re.sub(r",\s*outputs\(\w+\)", "", source.read_text()))
    runtime = SIDES[side][1] / "ktune-runtime"
    (crate / "Cargo.toml").write_text(
        '[workspace]\n[package]\nname = "raced"\nedition = "2024"\n[dependencies]\nopencl3 = "0.12"\n'
        f'ktune-runtime = {{ path = "{runtime}", features = ["opencl3-012"] }}\n'
    )
    return crate


def finals(args: argparse.Namespace) -> None:
    figures = {}
    for side, (command, _) in SIDES.items():
        crate = crate_for(side, args.program)
        manifest = ["--manifest-path", str(crate / "Cargo.toml")]
        # The builds are not timed.
        subprocess.run([command, "archive", "--quiet", "--output", str(crate / "built.tar.gz"), *manifest], check=True)
        shutil.rmtree(crate / "target" / "ktune" / "compiled", ignore_errors=True)
        tune = ["env", f"CARGO_TARGET_DIR={crate / 'target'}", command, "--fresh", *manifest]
        figures[side], _ = timed(tune)
    report("tuning the sites of one call", "s", figures)


def first_call(args: argparse.Namespace) -> None:
    crate = crate_for("now", HERE.parent / "programs" / "network")
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=crate, check=True)
    program = str(crate / "target" / "release" / "raced")
    ways = {"plain": [program, "plain"], "cached": [program], "uncached": ["env", "KTUNE_KERNEL_CACHE=off", program]}
    least = dict.fromkeys(ways, float("inf"))
    with tempfile.TemporaryDirectory() as caches:
        for _, (way, command) in itertools.product(range(1 + 3 * args.repeats), ways.items()):
            least[way] = min(least[way], 1e3 * float(timed(command, caches)[1].split()[1]))
    print(
        f"a program's first pass: {least['cached']:.0f} ms with a warm cache and {least['uncached']:.0f} ms with only "
        f"the driver's, {least['cached'] / least['plain']:.2f} times the {least['plain']:.0f} ms of one plain program"
    )


def compiles(_: argparse.Namespace) -> None:
    figures = {}
    for side, (command, _source) in SIDES.items():
        with tempfile.TemporaryDirectory() as folder:
            job, compiler, log = (Path(folder) / name for name in ["job.toml", "counting-cc", "log"])
            job.write_text(MANY_CASES_JOB)
            compiler.write_text(f'#!/bin/sh\necho "$*" >> {log}\nexec cc "$@"\n')
            compiler.chmod(0o755)
            timed(["env", f"CC={compiler}", command, "run", str(job)])
            figures[side] = float(log.read_text().count("-shared"))
    report("2 configurations of a C job on 20 cases", "compiles", figures)


def nvrtc(_: argparse.Namespace) -> None:
    gemm = (ROOT / "examples/gemm/kernels/gemm.cu").read_text()
    kernels = {
        "heavy headers": (HEAVY_HEADERS + TWICE, 96, ""),
        "a small kernel": (TWICE, 1024, ""),
        "the GEMM": (gemm + TWICE, 96, GEMM_DEFINES),
    }
    for name, (source, count, defines) in kernels.items():
        figures = {}
        for side, (command, _source) in SIDES.items():
            with tempfile.TemporaryDirectory() as folder:
                job, driver = Path(folder) / "job.toml", Path(folder) / "libcuda.so"
                job.write_text(f'{COMPILED_JOB}params.V = "range({count})"\n{defines}\n')
                job.with_name("kernel.cu").write_text(source)
                subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, HERE.parent / "stand-in/libcuda.c"], check=True)
                words = ["env", f"LD_LIBRARY_PATH={folder}", command, "run", str(job), "--strategy", "brute_force"]
                said = stamped_events([*words, "--samples", "1"], folder)
            start = next(moment for moment, event in said if event["event"] == "trial")
            ends = [moment for moment, event in said if event.get("status") == "ok"]
            figures[side] = (len(ends) - 1) / (ends[-1] - start)
        report(f"NVRTC with {name}", "candidates a second", figures, more_is_better=True)


def search(args: argparse.Namespace) -> None:
    if not args.data:
        print("skipped the search: `--data` names the recordings' folder")
        return
    recordings = [str(path) for path in sorted((args.data / "recorded").iterdir())]
    for side, (command, _) in SIDES.items():

        def scores(flags: str, command: str = command) -> list[Event]:
            said = events("replay", *recordings, *flags.split(), command=command)[1]
            return [event for event in said if event["event"] == "score"]

        def mean(runs: list[Event], field: str, index: int) -> str:
            return f"{statistics.mean(run[field][index] for run in runs):.3f}"

        short, long = scores("--max-evals 25 --repeats 100"), scores("--max-evals 200 --repeats 20")
        later = ", ".join(mean(long, "score_by_evals", index) for index in range(3))
        print(f"{side}: {mean(short, 'score_by_evals', 2)} after 25 trials, and {later} after 50, 100 and 200")
        limited, free = scores("--time-limit 4m --repeats 20"), scores("--repeats 20")
        by_time = ", ".join(mean(limited, "score_by_time", index) for index in range(3))
        minutes = statistics.mean(run["simulated_ms"] for run in free) / 60e3
        print(
            f"  {by_time} after 1, 2 and 4 simulated minutes; "
            f"with no budget {mean(free, 'score_by_evals', 2)} after {minutes:.1f}"
        )


PARTS = [checks, finals, first_call, compiles, nvrtc, search]
