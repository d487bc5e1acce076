"""The paper's genetic search, over genomes of small whole numbers."""

from collections.abc import Callable

import numpy as np

Genome = tuple[int, ...]

MUTATION_RATE = 0.25


def evolve(
    fitnesses: Callable[[list[Genome]], list[float]],
    largest: Genome,
    population: int,
    patience: int,
    rng: np.random.Generator,
) -> Genome:
    """The genome that led for `patience` generations in a row. Each gene is from 0 to its `largest`."""

    def random_genomes(count: int) -> np.ndarray:
        return rng.integers(0, largest, (count, len(largest)), endpoint=True)

    genomes, led_for = random_genomes(population), 0
    while True:
        # The last leader is first, and the sort is stable, so only a better genome takes the lead.
        ranking = np.argsort(np.negative(fitnesses([tuple(genome) for genome in genomes.tolist()])), kind="stable")
        led_for = led_for + 1 if ranking[0] == 0 else 1
        survivors = genomes[ranking[: (population + 1) // 2]]
        if led_for >= patience:
            return tuple(survivors[0].tolist())
        fathers, mothers = (rng.choice(survivors, population - len(survivors)) for _ in range(2))
        children = np.where(rng.random(fathers.shape) < 0.5, fathers, mothers)
        mutated = np.where(rng.random(children.shape) < MUTATION_RATE, random_genomes(len(children)), children)
        genomes = np.concatenate([survivors, mutated])
