"""The search for the best fit among the many local optima of the likelihood.

It goes in rounds: first the starts, then split-and-merge moves from the best fit so far. Each trial
of a round is optimised roughly, on batches of bins, and the most promising then exactly.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from epiarbor.runtime.parallel import map_in_order, spread
from epiarbor.runtime.threads import thread_count, thread_limit
from epiarbor.timing.hmm.em import AcceleratedEM, Data, Parameters, Step, em_step, stepwise_em
from epiarbor.timing.hmm.initialization import Start
from epiarbor.timing.hmm.moves import LEAST_STATE_BINS, moves_from

T = TypeVar("T")
R = TypeVar("R")

# Fixed, so that the search takes the same course on any number of threads.
MOVES_PER_ROUND = 8
PATIENCE = 3
"""The search ends when this many rounds in a row gain nothing."""
BATCH_BINS = 6_000
BATCH_BINS_PER_STATE = (150, 400)
"""The least and the most that a batch holds."""
SAMPLE_BINS_PER_STATE = 800
"""Starts are made, and splits found, on a sample of this size."""
_MOST_STEPS = 120
SEARCH_TOLERANCE_PER_BIN = 5e-5


def search(
    data: Data, starts: Sequence[Sequence[Start]], n_states: int, patience: int
) -> list[Step]:
    """The outcome of every trial, the best first.

    Each set of starts has a search of its own, so that more sets can only do better.
    """
    work = partial(_search_from, data, n_states, patience)
    found = spread(work, starts, "Searching from each start", len(starts))
    return sorted((trial for trials in found for trial in trials), key=_merit, reverse=True)


def _merit(step: Step) -> tuple[bool, float]:
    """A state on one or two bins has a likelihood that only the variance floor bounds."""
    return bool(step.sizes.min() >= LEAST_STATE_BINS), step.log_likelihood


def _search_from(data: Data, n_states: int, patience: int, starts: Sequence[Start]) -> list[Step]:
    least, most = (bins * n_states for bins in BATCH_BINS_PER_STATE)
    size = min(max(BATCH_BINS, least), most)
    # Trials take turns between two sizes, because each level of noise leads to optima of its own.
    batchings = [data.batches(size), data.batches(size // 2)]
    sample = data.thinned(SAMPLE_BINS_PER_STATE * n_states)
    tolerance = SEARCH_TOLERANCE_PER_BIN * data.bins
    if len(batchings[-1]) == 1:
        # So few bins make a trial cheap, and leave no batches to shake it out of an optimum.
        patience *= 2

    def approach(numbered: tuple[int, Parameters]) -> Step:
        # Each trial begins at another batch, so that no part of the genome decides what is found.
        number, begin = numbered
        batches = batchings[number % len(batchings)]
        turn = number % len(batches)
        return em_step(data, stepwise_em(batches[turn:] + batches[:turn], begin))

    trials: list[Step] = []

    def best_of(beginnings: list[Parameters]) -> Step:
        numbered = list(enumerate(beginnings, len(trials)))
        *others, leader = sorted(_side_by_side(approach, numbered), key=_merit)
        exact = AcceleratedEM(data, leader.parameters).advance(_MOST_STEPS, tolerance).best
        trials.extend([*others, exact])
        return exact

    best = best_of(_side_by_side(lambda start: start(sample), starts))
    moves, idle_rounds = moves_from(best, sample), 0
    while idle_rounds < patience and (beginnings := list(islice(moves, MOVES_PER_ROUND))):
        challenger = best_of(beginnings)
        is_sound, score = _merit(best)
        if _merit(challenger) > (is_sound, score + 2 * tolerance):
            best, idle_rounds = challenger, 0
            moves = moves_from(best, sample)
        else:
            idle_rounds += 1
    return trials


def _side_by_side(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The items on a thread each, which is faster than each in turn on all threads."""
    threads = max(1, thread_count() // len(items))

    def limited(item: T) -> R:
        with thread_limit(threads):
            return work(item)

    return map_in_order(limited, items, "Searching for a fit")
