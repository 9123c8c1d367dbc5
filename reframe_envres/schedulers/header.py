"""Keep a header while it is being merged. Lines that no rule touches keep their bytes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ..model.layers import Layer, Line, Priority
from ..model.relative import ComputedAmount
from ..model.resolution import Directive
from ..model.secrets import EXPORTING


@dataclass(eq=False)
class Option:
    """This is one occurrence of an option."""

    name: str
    value: str | None
    line: Line  # This is this option alone, as typed.
    priority: Priority = field(default=Priority(Layer.DEFAULTS))
    known: bool = True
    component: int = 0
    on_command_line: bool = False
    rewritten: bool = False
    dropped: bool = False
    merged: list['Option'] = field(default_factory=list)
    overridden: list['Option'] = field(default_factory=list)
    adjustments: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return str(self.line)

    @property
    def layer(self) -> Layer:
        return self.line.origin.layer

    @property
    def text(self) -> str:
        return self.value or ''

    @property
    def source(self) -> Line:
        return self.line

    @property
    def sources(self) -> tuple[Line, ...]:
        """Give the lines that were merged into this one, or else its own."""
        return tuple(option.line for option in self.merged or [self])

    def rewrite(self, value: str | None) -> None:
        if value != self.value:
            self.value, self.rewritten = value, True

    def adjust(self, value: str, why: str) -> bool:
        """Rewrite the value for the policy. Return True if that changed anything."""
        changed = value != self.value
        if changed:
            self.rewrite(value)
            self.adjustments.append(why)
        return changed

    def remove(self, why: str) -> bool:
        self.dropped = True
        self.adjustments.append(why)
        return True

    def part(self, text: str) -> 'Option':
        """Give one item of this option's value, to show that it was overridden."""
        # With the option's name in front, the value is masked.
        typed = f'{self.name} {text}' if self.name in EXPORTING else text
        return Option(self.name, text, self.line._replace(text=typed))

    def override(self, loser: 'Option') -> None:
        loser.dropped = True
        self.overridden += [loser, *loser.merged, *loser.overridden]


@dataclass(eq=False)
class Entry:
    """This is a line of the header or an argument of the submit command, with its options."""

    lines: list[str]  # There are two if a value follows its option on the next line.
    options: list[Option] = field(default_factory=list)
    on_command_line: bool = False
    edited: bool = False

    @property
    def touched(self) -> bool:
        return self.edited or any(option.rewritten or option.dropped for option in self.options)


@dataclass
class Header:
    entries: list[Entry]
    prefix: str
    spell: Callable[[Option], str]  # This gives the text of an option whose value was rewritten.
    prologue: list[Line] = field(default_factory=list)  # Its options call for these commands.
    computed: list[ComputedAmount] = field(default_factory=list)  # These were relative amounts.
    # ReFrame wrote these for a test's attributes. They have lost to options of other names, and a
    # launcher that repeated them would fail.
    dropped_attributes: tuple[Option, ...] = ()

    @property
    def touched(self) -> bool:
        return any(entry.touched for entry in self.entries)

    @property
    def all_options(self) -> list[Option]:
        return [option for entry in self.entries for option in entry.options]

    @property
    def options(self) -> list[Option]:
        """Give the options that are still in force, in the order in which they are written."""
        return [option for entry in self.entries for option in entry.options if not option.dropped]

    @property
    def components(self) -> range:
        """A heterogeneous job has more than one component."""
        return range(1 + max((option.component for option in self.options), default=0))

    def ranked(self, *names: str) -> list[Option]:
        """Give the options of these names that are still in force, lowest first."""
        return by_priority(option for option in self.options if option.name in names)

    def insert(self, option: Option, after: Option | None = None) -> None:
        """Give `option` a line of its own in the script."""
        script = [
            index
            for index, entry in enumerate(self.entries)
            if entry.options and not entry.on_command_line
        ]
        beside = [index for index in script if after in self.entries[index].options]
        position = max(beside or script, default=-1) + 1
        if option.on_command_line:  # It is a launcher's, whose job has no script of directives.
            position = len(self.entries)
        self.entries.insert(position, Entry([], [option], option.on_command_line, edited=True))

    def swap(self, old: Option, new: Option) -> None:
        for entry in self.entries:
            entry.options = [new if option is old else option for option in entry.options]

    def reorder(self, options: list[Option]) -> None:
        """Put `options` into the places that they hold now, in the order given."""
        incoming, moving = iter(options), set(options)
        for entry in self.entries:
            placed = [next(incoming) if old in moving else old for old in entry.options]
            if placed != entry.options:
                entry.options, entry.edited = placed, True

    def render(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Give the header and the submit arguments."""
        header: list[str] = []
        arguments: list[str] = []
        for entry in self.entries:
            lines = entry.lines
            if entry.touched:
                start = '' if entry.on_command_line else f'{self.prefix} '
                lines = [
                    start + self._text_of(option) for option in entry.options if not option.dropped
                ]
            (arguments if entry.on_command_line else header).extend(lines)
        return tuple(header), tuple(arguments)

    def directives(self) -> tuple[Directive, ...]:
        return tuple(
            Directive(
                name=option.name,
                value=option.value,
                text=self._text_of(option),
                sources=option.sources,
                overridden=tuple(loser.line for loser in dict.fromkeys(option.overridden)),
                component=option.component,
                on_command_line=option.on_command_line,
                prefix='' if option.on_command_line else self.prefix,
                adjustments=tuple(dict.fromkeys(option.adjustments)),
                known=option.known,
            )
            for option in self.options
        )

    def _text_of(self, option: Option) -> str:
        return self.spell(option) if option.rewritten else option.line.text

    def removed(self) -> tuple[str, ...]:
        gone = (option for option in self.all_options if option.dropped and option.adjustments)
        return tuple(f'{option}, {option.adjustments[-1]}' for option in gone)


def by_priority(options: Iterable[Option]) -> list[Option]:
    return sorted(options, key=lambda option: option.priority)
