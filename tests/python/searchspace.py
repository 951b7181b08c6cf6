"""Prints how many seconds Kernel Tuner takes to list a T1 file's space, and how many configurations are valid."""

import json
import sys
import time
from pathlib import Path

from kernel_tuner.searchspace import Searchspace

space = json.loads(Path(sys.argv[1]).read_text())["ConfigurationSpace"]
params = {param["Name"]: list(eval(param["Values"])) for param in space["TuningParameters"]}
restrictions = [condition["Expression"] for condition in space["Conditions"]]
started = time.perf_counter()
valid = Searchspace(params, restrictions, max_threads=sys.maxsize).size
print(time.perf_counter() - started, valid)
