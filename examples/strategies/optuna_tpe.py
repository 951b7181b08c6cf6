"""Lets Optuna's TPE sampler steer ktune. docs/search.md has the protocol.

cargo ktune --strategy external --strategy-option 'command=python3 optuna_tpe.py' --max-evals 100
"""

import json
import math
import sys
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

Config = dict[str, Any]


class Search:
    """Optuna picks places in the lists, so that it knows which numbers are near each other."""

    def __init__(self, params: dict[str, list[Any]], seed: int) -> None:
        self.lists: dict[str, list[Any]] = {}
        self.distributions: dict[str, BaseDistribution] = {}
        for name, values in params.items():
            has_order = not any(isinstance(value, str) for value in values)
            self.lists[name] = sorted(values) if has_order else values
            self.distributions[name] = (
                IntDistribution(0, len(values) - 1) if has_order else CategoricalDistribution(range(len(values)))
            )
        self.study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
        self.waiting: list[optuna.Trial] = []

    def ask(self) -> Config:
        trial = self.study.ask(self.distributions)
        self.waiting.append(trial)
        return {name: self.lists[name][place] for name, place in trial.params.items()}

    def tell(self, config: Config, cost: float | None) -> None:
        places = {name: self.lists[name].index(value) for name, value in config.items()}
        # TPE learns nothing from a trial that is marked as failed.
        cost = math.inf if cost is None else cost
        asked = [trial for trial in self.waiting if trial.params == places]
        for trial in asked:
            self.waiting.remove(trial)
            self.study.tell(trial, cost)
        if not asked:
            self.study.add_trial(optuna.create_trial(params=places, distributions=self.distributions, value=cost))


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    messages = map(json.loads, sys.stdin)
    start = next(messages)
    search = Search(start["params"], start["seed"])
    for message in messages:
        if message["type"] == "ask":
            print(json.dumps([search.ask() for _ in range(message["count"])]), flush=True)
        elif message["type"] == "tell":
            search.tell(message["config"], message["cost"])


if __name__ == "__main__":
    main()
