from epiarbor.runtime.arrays import Floats, Ints32, UInts32, Words

def search(
    observed: tuple[Words, UInts32],
    unobserved: tuple[Words, UInts32] | None,
    noise: tuple[list[int], list[float]] | None,
    starts: list[tuple[Ints32, Floats]],
    tolerance: float,
    perturbations: int | None,
    resamples: tuple[UInts32, UInts32],
    seed: int,
) -> tuple[tuple[Ints32, Floats], float, Floats, Ints32, Floats]: ...
