"""Matches names that other programs have respelled."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

# What Newick writers, R and PHYLIP put in place of a character that they do not allow.
_FILLERS = "_. "
PHYLIP_LETTERS = 10
_MOST_COMPARISONS = 10_000


def match_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Pairs each name with the one of `known` that it spells, if there is exactly one.

    Equal names pair first. The others may differ in case and in the characters that programs
    replace: `fetal_lung` is `Fetal lung` and `X1.a` is `1-a`, but `CD34+` is not `CD34-`.
    A name of ten letters may be a longer one that PHYLIP has cut.
    """
    left, right = dict.fromkeys(names), dict.fromkeys(known)
    pairs: dict[str, str] = {}
    for key, fit in (
        (str, _signs_agree),
        (_with_underscores, _signs_agree),
        (_letters_and_digits, _signs_agree),
        (_first_letters, _is_cut),
    ):
        candidates = _grouped(right, key)
        for shared, group in _grouped(left, key).items():
            for name, other in _sole_pairs(group, candidates.get(shared, []), fit):
                pairs[name] = other
                del left[name], right[other]
    return pairs


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _sole_pairs(
    names: list[str], others: list[str], fit: Callable[[str, str], bool]
) -> list[tuple[str, str]]:
    """The pairs in which each can only be the other."""
    if len(names) * len(others) > _MOST_COMPARISONS:
        return []
    fits = {name: [it for it in others if name == it or fit(name, it)] for name in names}
    claims = Counter(other for found in fits.values() for other in found)
    return [(name, found[0]) for name, found in fits.items() if len(found) == 1 == claims[found[0]]]


def _first_letters(name: str) -> str:
    return _with_underscores(name)[:PHYLIP_LETTERS]


def _is_cut(one: str, two: str) -> bool:
    """A cut within a number does not count: `Monocyte_1` is not `Monocyte_12`."""
    short, long = sorted((one, two), key=len)
    around_cut = long[PHYLIP_LETTERS - 1 : PHYLIP_LETTERS + 1]
    has_sign = long[PHYLIP_LETTERS:] in ("+", "-")
    return len(short) == PHYLIP_LETTERS and not around_cut.isdigit() and not has_sign


def _with_underscores(name: str) -> str:
    return re.sub(r"\s", "_", name)


def _letters_and_digits(name: str) -> str:
    """Numbers stay apart, so that `1.1` is not `11`. R puts an X before a leading digit."""
    words = re.findall(r"\d+|[^\W\d_]", re.sub(r"^X(?=\d)", "", name).casefold())
    return " ".join(words) or name


def _signs_agree(one: str, two: str) -> bool:
    """Whether each mark between the letters is the same in both, or was replaced in one."""
    gaps = (re.split(r"\d+|[^\W\d_]", re.sub(r"^X(?=\d)", "", name)) for name in (one, two))
    for first, second in zip(*gaps, strict=False):
        first_signs, second_signs = (_without_fillers(gap) for gap in (first, second))
        was_replaced = (first and not first_signs) or (second and not second_signs)
        if first_signs != second_signs and not was_replaced:
            return False
    return True


def _without_fillers(gap: str) -> str:
    return "".join(mark for mark in gap if mark not in _FILLERS)
