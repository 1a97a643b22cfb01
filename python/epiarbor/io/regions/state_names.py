"""Works out from the names of a segmentation's states which number each has."""

import re
from collections.abc import Sequence

from epiarbor.runtime.errors import InputError

_PHASES = {"early": 0, "dyn": 1, "dynamic": 1, "mid": 2, "middle": 2, "late": 3}
_LARGEST_NUMBER = 5000
_phased = re.compile(rf"(?i)({'|'.join(_PHASES)})[ _-]?([1-9]\d{{0,2}})?").fullmatch
_numbered = re.compile(r"(\D*)(\d{1,9})(?:\.0|[_ :-].*)?").fullmatch


def number_states(
    names: Sequence[str], order: Sequence[str] | None, file: str
) -> tuple[dict[str, int], bool]:
    """Each name's number, from 1, and whether the numbers reflect an order that was given."""
    if order is not None:
        listed = [name.strip() for name in (order.split(",") if isinstance(order, str) else order)]
        absent = [name for name in names if name not in listed]
        if absent or len(set(listed)) < len(listed):
            raise InputError(f"--order must name each state of {file} once: {', '.join(names)}.")
        return {name: listed.index(name) + 1 for name in names}, True
    for numbers in (_by_phase(names), _by_number(names)):
        if len(set(numbers.values())) == len(names) and max(numbers.values()) <= _LARGEST_NUMBER:
            return numbers, True
    natural = sorted(names, key=natural_key)
    return {name: number for number, name in enumerate(natural, 1)}, False


def are_phases(names: Sequence[str]) -> bool:
    """Whether all are named as `states` names them: Early1, Dyn1, Mid1, Late1."""
    return all(map(_phased, names))


def natural_key(name: str) -> tuple[str, str]:
    """Sorts `2_Weak` before `10_Txn`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.lower()), name


def _by_phase(names: Sequence[str]) -> dict[str, int]:
    """Early1, Early2, Dyn1, Late1. A state that the file lacks still takes up its number."""
    places = {
        name: (_PHASES[found[1].lower()], int(found[2] or 1))
        for name in names
        if (found := _phased(name))
    }
    sizes = [
        max((number for own, number in places.values() if own == phase), default=0)
        for phase in range(max(_PHASES.values()) + 1)
    ]
    return {name: sum(sizes[:phase]) + number for name, (phase, number) in places.items()}


def _by_number(names: Sequence[str]) -> dict[str, int]:
    """7, E7, state_7 or 7_Enhancer. Numbers that start at 0 move up by one."""
    matches = {name: found for name in names if (found := _numbered(name))}
    if len({found[1] for found in matches.values()}) != 1:
        return {}
    from_zero = any(int(found[2]) == 0 for found in matches.values())
    return {name: int(found[2]) + from_zero for name, found in matches.items()}
