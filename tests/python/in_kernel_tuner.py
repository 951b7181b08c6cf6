"""Has Kernel Tuner search a cache and append to it, and checks T4 files by its schemas. Prints the best that it finds."""

import json
import sys
from pathlib import Path

import jsonschema
import kernel_tuner
from kernel_tuner import file_utils, util

cache, results, metadata = map(Path, sys.argv[1:])
for kind, path in [("results", results), ("metadata", metadata)]:
    jsonschema.validate(json.loads(path.read_text()), file_utils.output_file_schema(kind)[1])

head = json.loads(cache.read_text())
names, records = head["tune_params_keys"], list(head["cache"].values())
recorded = [[record[name] for name in names] for record in records]


def was_recorded(config):
    return [config[name] for name in names] in recorded


found, _ = kernel_tuner.tune_kernel(
    head["kernel_name"],
    f"__kernel void {head['kernel_name']}() {{}}",
    head["problem_size"],
    [],
    head["tune_params"],
    restrictions=was_recorded,
    lang="OpenCL",
    cache=str(cache),
    simulation_mode=True,
    quiet=True,
)
assert len(found) == len(records), (len(found), len(records))

util.read_cache(str(cache), open_cache=True)
with cache.open("a") as file:
    file.write('\n"appended": {},')
util.close_cache(str(cache))
assert len(json.loads(cache.read_text())["cache"]) == len(records) + 1

best = util.get_best_config(found, "time")
print(json.dumps({name: best[name] for name in names}, separators=(",", ":")))
