from epiarbor.runtime.arrays import Bytes, Floats, Floats32, Ints32, UInts32, Words

def levels(
    words: Words, columns: int, rows: list[int], rankings: list[UInts32], depths: list[list[int]]
) -> list[Bytes]: ...
def totals(ranked: object) -> list[UInts32]: ...
def distances(
    ranked: object, totals: list[UInts32]
) -> tuple[Floats, list[Floats], list[float]]: ...
def contributions(ranked: object, totals: list[UInts32], bounds: list[int]) -> list[Floats32]: ...
def replicates(
    triangle: Floats,
    leaves: int,
    contributions: list[Floats32],
    counts: UInts32,
    minimum_evolution: bool,
    clades: list[list[int]],
) -> Ints32: ...
