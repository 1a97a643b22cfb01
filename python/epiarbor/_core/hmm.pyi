from typing import TypeAlias

from epiarbor.runtime.arrays import Floats, Floats32, Ints, Ints32

_Parameters: TypeAlias = tuple[Floats, Floats, Floats | None, Floats | None]

_Flat: TypeAlias = list[Floats]
_Fitted: TypeAlias = tuple[_Flat, float, int, bool, int]

def em_step(values: Floats, spans: Ints, parameters: _Parameters) -> tuple[_Flat, float]: ...
def thinned(spans: Ints, bins: int) -> list[list[int]]: ...
def search(
    values: Floats32,
    spans: Ints,
    states: int,
    patience: int | None,
    tolerance: float,
    draws: list[float] | None,
) -> list[tuple[tuple[bool, float], _Flat]]: ...
def refine(
    values: Floats | Floats32,
    spans: Ints,
    parameters: _Parameters,
    variances: list[float],
    most_steps: int,
    tolerance: float,
) -> _Fitted: ...
def refine_covariances(
    values: Floats,
    spans: Ints,
    parameters: _Parameters,
    prior: list[float],
    is_tied: bool,
    most_steps: int,
    tolerance: float,
) -> _Fitted: ...
def costs(values: Floats, means: Floats, matrices: Floats) -> Floats: ...
def viterbi(values: Floats | Floats32, spans: Ints, parameters: _Parameters) -> Ints32: ...
def log_likelihoods(values: Floats, spans: Ints, parameters: _Parameters) -> Floats: ...
def posteriors(values: Floats, spans: Ints, parameters: _Parameters) -> Floats: ...
