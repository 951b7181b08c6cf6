"""A meter for `--observe meter:..` that estimates watts from how busy the cores are.

A real one prints a plug's or an instrument's readings in the same way, a line each.
"""

import time
from pathlib import Path

IDLE_WATTS = 2.0
WATTS_PER_CORE = 10.0
TICKS_PER_SECOND = 100


def busy_seconds() -> float:
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / TICKS_PER_SECOND


def main() -> None:
    while True:
        started, before = time.monotonic(), busy_seconds()
        time.sleep(0.05)
        cores = (busy_seconds() - before) / (time.monotonic() - started)
        print(f"{IDLE_WATTS + WATTS_PER_CORE * cores:.2f}", flush=True)


if __name__ == "__main__":
    main()
