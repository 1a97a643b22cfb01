"""The kinds of value that an option may take: how each is typed, checked and recorded."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, get_args

from epiarbor.runtime.errors import InputError


class Kind:
    """A kind of value. In its methods, `flag` is the option's name for messages."""

    metavar: str
    """What stands for the value in `--help`."""
    words = 1
    """How many words follow the flag."""
    repeats = False
    """Whether the flag may be given several times."""
    has_commas = False
    """Whether one word is a list, so that a plan may give it as an array."""
    has_names = False
    """Whether a word is NAME=VALUE, so that a plan may give it as a table."""
    has_files = False
    """Whether the values are paths, which a plan gives from its own folder."""
    in_python = ""
    """What a docstring says of the values, where their type does not tell."""

    def parse(self, flag: str, words: Sequence[str]) -> Any:
        """The value that these words of a command line stand for."""
        return words[0]

    def checked(self, flag: str, value: Any) -> Any:
        """A value from Python or from `parse`, in the one form that the analysis gets."""
        return value

    def recorded(self, value: Any) -> Any:
        """A checked value as the summary holds it."""
        return value


class Switch(Kind):
    """A flag without a value, and True or False in Python."""

    metavar = ""
    words = 0

    def parse(self, flag: str, words: Sequence[str]) -> bool:
        return True

    def checked(self, flag: str, value: Any) -> bool:
        if value not in (True, False):
            raise InputError(f"{flag} must be True or False, not {value!r}.")
        return bool(value)


@dataclass
class Text(Kind):
    """A name, as it was typed."""

    metavar: str = "NAME"

    def checked(self, flag: str, value: Any) -> str:
        if not isinstance(value, str | Real):
            raise InputError(f"{flag} takes text, not {value!r:.60}.")
        return str(value)


@dataclass
class Number(Kind):
    """A number, within limits that are themselves allowed."""

    metavar: str = "X"
    least: float | None = None
    most: float | None = None

    def parse(self, flag: str, words: Sequence[str]) -> float:
        try:
            return float(words[0])
        except ValueError:
            raise self._refusal(flag, "a number", words[0]) from None

    def checked(self, flag: str, value: Any) -> float:
        if not self._allows(value):
            raise self._refusal(flag, "a number", value)
        return float(value)

    def _allows(self, value: Any) -> bool:
        is_number = isinstance(value, Real)
        return (
            is_number
            and (self.least is None or value >= self.least)
            and (self.most is None or value <= self.most)
        )

    def _refusal(self, flag: str, wanted: str, value: Any) -> InputError:
        if self.least is not None and self.most is not None:
            wanted += f" from {self.least:,} to {self.most:,}"
        elif self.least is not None:
            wanted += f", {self.least:,} or more"
        elif self.most is not None:
            wanted += f", {self.most:,} or less"
        return InputError(f"{flag} must be {wanted}, not {value!r:.60}.")


@dataclass
class Rate(Number):
    """A share that cannot be 0, such as a false-discovery rate."""

    most: float = 1

    def checked(self, flag: str, value: Any) -> float:
        if not (isinstance(value, Real) and 0 < float(value) <= self.most):
            raise InputError(f"{flag} must be above 0 and at most {self.most}, not {value!r:.60}.")
        return float(value)


@dataclass
class Integer(Number):
    """A whole number."""

    metavar: str = "N"

    def parse(self, flag: str, words: Sequence[str]) -> int:
        try:
            return int(words[0])
        except ValueError:
            raise self._refusal(flag, "a whole number", words[0]) from None

    def checked(self, flag: str, value: Any) -> int:
        if not self._allows(value) or value % 1 != 0:
            raise self._refusal(flag, "a whole number", value)
        return int(value)


class Choice(Kind):
    """One of the words of a `Literal` type, in any case."""

    def __init__(self, literal: object) -> None:
        self.choices: tuple[str, ...] = get_args(literal)
        self.metavar = "|".join(self.choices)
        self.in_python = f"Choices: {', '.join(map(repr, self.choices))}."

    def checked(self, flag: str, value: Any) -> str:
        if str(value).lower() not in self.choices:
            raise InputError(f"{flag} must be one of {', '.join(self.choices)}, not {value!r}.")
        return str(value).lower()


@dataclass
class Names(Kind):
    """Text that may hold commas, or in Python a list. The analysis gets it as it was given."""

    metavar: str = "LIST"
    has_commas = True

    def checked(self, flag: str, value: Any) -> str | list[str]:
        return value if isinstance(value, str) else [str(name) for name in _as_list(value)]


@dataclass
class File(Kind):
    """A path, or in Python anything that the file's reader takes."""

    metavar: str = "FILE"
    has_files = True

    def parse(self, flag: str, words: Sequence[str]) -> Any:
        return Path(words[0])

    def recorded(self, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, str | os.PathLike) else type(value).__name__


class Files(File):
    """One or more paths, or in Python anything that their reader takes."""

    repeats = True

    def parse(self, flag: str, words: Sequence[str]) -> list[Path]:
        return [Path(word) for word in words]

    def recorded(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [File.recorded(self, each) for each in value]
        return super().recorded(value)


class NamedFiles(File):
    """`NAME=FILE` several times, or in Python a dictionary. A bare file is named after itself."""

    repeats = True
    has_names = True

    def __init__(self) -> None:
        super().__init__("NAME=FILE")

    def parse(self, flag: str, words: Sequence[str]) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for word in words:
            name, _, file = word.partition("=")
            if not file or os.path.exists(word):
                name = re.sub(r"(?<=.)\.\w+(\.gz)?$", "", Path(word).name)
                file = word
            if not name or name in files:
                raise InputError(f"{flag} {word}: give each file a name of its own, as NAME=FILE.")
            # A shell leaves the ~ after an equals sign as it is.
            files[name] = Path(file).expanduser() if file.startswith("~/") else Path(file)
        return files

    def checked(self, flag: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise InputError(f'give {flag} as a dictionary, such as {{"name": "file.bed"}}.')
        return dict(value)

    def recorded(self, value: Any) -> dict[str, Any]:
        return {name: File.recorded(self, source) for name, source in value.items()}


class _List(Kind):
    """Values of one kind. The analysis gets a list, even if Python was given a single value."""

    def __init__(self, item: Kind, metavar: str | None = None) -> None:
        self.item = item
        self.metavar = metavar or item.metavar
        self.has_files = item.has_files
        self.in_python = item.in_python

    def parse(self, flag: str, words: Sequence[str]) -> list[Any]:
        return [self.item.parse(flag, [word]) for word in words]

    def checked(self, flag: str, value: Any) -> list[Any]:
        return [self.item.checked(flag, each) for each in _as_list(value)]

    def recorded(self, value: Any) -> list[Any]:
        return [self.item.recorded(each) for each in value]


class Repeated(_List):
    """A flag that may be repeated, as in `--drop A --drop B`."""

    repeats = True

    def __init__(self, item: Kind) -> None:
        super().__init__(item)
        self.has_commas = item.has_commas


class Commas(_List):
    """Values in one word, as in `--states 6,10,15`."""

    has_commas = True

    def parse(self, flag: str, words: Sequence[str]) -> list[Any]:
        parts = [part.strip() for part in words[0].split(",")]
        return super().parse(flag, [part for part in parts if part])


class Pair(_List):
    """Two words after one flag, as in `--between A B`."""

    words = 2

    def checked(self, flag: str, value: Any) -> list[Any]:
        values = super().checked(flag, value)
        if len(values) != self.words:
            raise InputError(f"{flag} takes two values, not {len(values)}.")
        return values


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
