"""The reference of c.toml. It gets a folder that holds each argument, and writes the outputs there."""

import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
np.save(folder / "c.npy", np.load(folder / "a.npy") @ np.load(folder / "b.npy"))
