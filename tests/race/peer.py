"""Tunes one of this folder's jobs with Kernel Tuner, checking each result as ktune does.

Takes the job, and perhaps a strategy and its options as JSON. Prints every trial as JSON.
"""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

import kernel_tuner  # type: ignore[import-untyped]
import numpy as np


def value_of(argument: dict[str, Any], seed: int) -> Any:
    if "size" not in argument:
        return np.int32(argument["value"])
    if argument.get("random"):
        numbers = np.random.default_rng(seed).uniform(-1, 1, argument["size"])
        return numbers.astype(np.float32)
    return np.zeros(argument["size"], np.float32)


def main(path: Path, strategy: str | None, options: dict[str, Any] | None) -> None:
    job = tomllib.loads(path.read_text())
    launch, kernel = job["launch"], path.parent / job["kernel"]["file"]
    values = [value_of(one, seed) for seed, one in enumerate(job["argument"])]
    problem = (job["kernel"]["entry"], kernel.read_text(), launch["problem_size"])
    settings = {
        "block_size_names": launch["block"],
        "grid_div_x": launch["grid_div"][0],
        "grid_div_y": launch["grid_div"][1],
        "lang": "OpenCL" if kernel.suffix == ".cl" else "NVCUDA",
        "quiet": True,
    }
    if "shared_bytes" in launch:
        size = launch["shared_bytes"]
        settings["smem_args"] = {"size": lambda config: eval(size, {}, dict(config))}
    default = {name: listed[0] for name, listed in job["params"].items()}
    outputs = kernel_tuner.run_kernel(*problem, values, default, **settings)
    answer = [output if argument.get("output") else None for output, argument in zip(outputs, job["argument"])]
    trials, _ = kernel_tuner.tune_kernel(
        *problem,
        values,
        job["params"],
        restrictions=job["restrictions"],
        answer=answer,
        atol=1e-2,
        strategy=strategy,
        strategy_options=options,
        **settings,
    )
    names = [*job["params"], "time"]
    results = [{name: trial.get(name) for name in names} for trial in trials]
    print(json.dumps({"results": results}, default=str))


if __name__ == "__main__":
    job_file, *search = sys.argv[1:]
    main(
        Path(job_file),
        search[0] if search else None,
        json.loads(search[1]) if search[1:] else None,
    )
