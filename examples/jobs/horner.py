"""Prints the C++ of cpp.toml for the configuration on standard input: a polynomial as WAYS interleaved chains."""

import json
import sys

config: dict[str, int] = json.load(sys.stdin)
ways, terms = config["WAYS"], config["terms"]


def chain(first: int) -> str:
    text = "0"
    for power in reversed(range(first, terms, ways)):
        text = f"{1 / (power + 1)} + step * ({text})"
    return "x * " * first + f"({text})"


print(f"""#include <cstddef>

void polynomial(double *ys, const double *xs, std::size_t n) {{
    for (std::size_t i = 0; i < n; i++) {{
        const double x = xs[i], step = {" * ".join("x" * ways)};
        ys[i] = {" + ".join(chain(first) for first in range(ways))};
    }}
}}""")
