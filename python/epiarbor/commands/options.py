"""How an analysis declares its options, once, as the fields of a subclass of `Options`.

The command line, a plan's keys and their check, the summary, and the signature and docstring of
the public function all follow from those fields. A declaration imports nothing heavy at its top,
so that `--help` answers at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, Self, dataclass_transform

from epiarbor.commands.kinds import Integer, Kind
from epiarbor.runtime.errors import InputError, naming_keywords


@dataclass
class Option:
    """One input or option of an analysis."""

    kind: Kind
    help: str
    default: Any
    is_argument: bool = False
    """Whether it stands on the command line without a flag."""
    keyword: str = ""
    key: str = ""
    """Its name in a plan, and after the two hyphens of its flag."""
    shown_default: str | None = None
    python_help: str = ""

    @property
    def flag(self) -> str:
        return f"--{self.key}"

    @property
    def is_required(self) -> bool:
        return self.default is MISSING


def option(
    kind: Kind,
    help: str,
    *,
    default: Any = MISSING,
    flag: str = "",
    shown: str | None = None,
    python: str = "",
) -> Any:
    """Declares an option.

    Args:
        kind: How its value is typed and checked.
        help: What it does, for `--help` and the docstring.
        default: Without one, the option is required.
        flag: Its flag, if that is not the keyword with hyphens.
        shown: The default in words, where None stands for a rule.
        python: What the docstring adds to `help`, such as the objects that may replace a file.
    """
    key = flag.removeprefix("--")
    return _field(Option(kind, help, default, key=key, shown_default=shown, python_help=python))


def argument(kind: Kind, help: str, *, default: Any = MISSING, python: str = "") -> Any:
    """Declares an input, which has no flag and stands among a plan's `inputs`. See `option`."""
    return _field(Option(kind, help, default, is_argument=True, python_help=python))


def _field(declared: Option) -> Any:
    # None means "not given" for every option, so the real default is put in later.
    return field(default=MISSING if declared.is_required else None, metadata={"option": declared})


@dataclass_transform(eq_default=False, field_specifiers=(option, argument))
class _Declared:
    """Makes each subclass a dataclass, and lists its options."""

    declared: ClassVar[dict[str, Option]]
    """The inputs and options by keyword, in the order of `--help`."""

    def __init_subclass__(cls) -> None:
        own = vars(cls).get("__annotations__", {})
        members = fields(dataclass(eq=False, repr=False)(cls))  # type: ignore[arg-type]

        def place(member: Field[Any]) -> tuple[bool, bool, bool]:
            """The positional come first, then a command's own, and last those that all share."""
            is_keyword = member.kw_only is True
            return is_keyword, member.name in _UNRECORDED, is_keyword and member.name not in own

        cls.declared = {}
        for member in sorted(members, key=place):
            declared = cls.declared[member.name] = member.metadata["option"]
            declared.keyword = member.name
            declared.key = declared.key or member.name.replace("_", "-")


# A summary holds the seed beside the options, and no result depends on the threads.
_UNRECORDED = ("seed", "threads")


class Options(_Declared):
    """The checked inputs and options of one run. Fields before `_: KW_ONLY` may be positional.

    A subclass that sets `command` is a command, and its docstring is the command's help.
    """

    command: ClassVar[str]
    spreads: ClassVar[bool] = False
    """Whether the command has work for a cluster, and so takes `--scheduler`."""
    printed: ClassVar[tuple[str, ...]] = ()
    """The tables to print when no folder is asked for. Without any, a folder is required."""

    _: KW_ONLY
    seed: int = option(Integer(least=0, most=2**63 - 1), "Seeds all random choices.", default=0)
    threads: int | None = option(
        Integer(least=1), "Threads to use.", default=None, shown="all permitted cores"
    )

    def __post_init__(self) -> None:
        self._given: dict[str, Any] = {}
        with naming_keywords(self.keywords()):
            for keyword, declared in self.declared.items():
                value = getattr(self, keyword)
                if value is not None:
                    value = self._given[keyword] = declared.kind.checked(declared.flag, value)
                elif declared.default is not None and not declared.is_required:
                    value = declared.kind.checked(declared.flag, declared.default)
                setattr(self, keyword, value)
            self.check()

    def check(self) -> None:
        """Refuses options that do not go together, and sets those that others imply.

        It opens no file, because it also checks plans. It may import what is heavy.
        """

    @property
    def given(self) -> frozenset[str]:
        """The keywords that the user set, even if to their defaults."""
        return frozenset(self._given)

    def needs(self, needed: str, *dependents: str) -> None:
        """Refuses each of `dependents` that is given without `needed`. All are keywords."""
        for keyword in dependents:
            if keyword in self._given and needed not in self._given:
                flags = self.declared[keyword].flag, self.declared[needed].flag
                raise InputError("{} needs {} too.".format(*flags))

    def but(self, **changes: Any) -> Self:
        """The options that the user would have got by giving these as well."""
        return type(self)(**(self._given | changes))

    def recorded(self) -> dict[str, Any]:
        """The options as a summary lists them: files by their names, and objects by their types."""
        recorded = {}
        for keyword, declared in self.declared.items():
            if not declared.is_argument and keyword not in _UNRECORDED:
                value = getattr(self, keyword)
                recorded[keyword] = None if value is None else declared.kind.recorded(value)
        return recorded

    @classmethod
    def keywords(cls) -> dict[str, str]:
        """The keyword of each flag."""
        return {it.flag: it.keyword for it in cls.declared.values() if not it.is_argument}

    @classmethod
    def parse(cls, typed: Mapping[str, Sequence[str]]) -> Self:
        """From a command line: by keyword, the words of each input and option that it has."""
        values = {
            keyword: declared.kind.parse(declared.flag, typed[keyword])
            for keyword, declared in cls.declared.items()
            if keyword in typed
        }
        return cls(**values)
