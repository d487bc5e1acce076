"""The paper's genetic search."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

Genome = tuple[Any, ...]

MUTATION_RATE = 0.25


class Genetics(Protocol):
    def random(self, rng: np.random.Generator) -> Genome: ...

    def child(self, father: Genome, mother: Genome, rng: np.random.Generator) -> Genome: ...


def evolve(
    fitnesses: Callable[[list[Genome]], list[float]],
    genetics: Genetics,
    population: int,
    patience: int,
    rng: np.random.Generator,
) -> Genome:
    """The genome that led for `patience` generations in a row."""
    genomes, led_for = [genetics.random(rng) for _ in range(population)], 0
    while True:
        # The last leader is first, and the sort is stable, so only a better genome takes the lead.
        ranking = np.argsort(np.negative(fitnesses(genomes)), kind="stable")
        led_for = led_for + 1 if ranking[0] == 0 else 1
        survivors = [genomes[index] for index in ranking[: (population + 1) // 2]]
        if led_for >= patience:
            return survivors[0]
        parents = rng.integers(len(survivors), size=(population - len(survivors), 2))
        genomes = survivors + [genetics.child(survivors[father], survivors[mother], rng) for father, mother in parents]


def mutated(genes: Genome, fresh: Genome, rng: np.random.Generator) -> Genome:
    return tuple(new if rng.random() < MUTATION_RATE else old for old, new in zip(genes, fresh, strict=True))
