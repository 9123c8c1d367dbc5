"""Merge everything that describes a job's chunks into one statement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...model.findings import Fault, Findings, joined
from ...model.job import Request
from ...model.layers import Layer, Line
from ..header import Entry, Header, Option, by_priority
from ..warnings import is_the_sites, report_lowered
from . import chunks, table, values
from .chunks import Chunk, Statement
from .parsing import Fragment
from .table import PLACE, SELECT, TORQUE_NODES


@dataclass(eq=False)
class _Part:
    """This is what one option says about the chunks."""

    option: Option
    chunks: list[Chunk]

    @property
    def sets_shape(self) -> bool:
        return len(self.chunks) > 1 or self.chunks[0].count is not None


def is_per_node(line: Line) -> bool:
    """An amount that is portable, or a default, is meant for each node."""
    origin = line.origin
    return origin.portable or (origin.layer is Layer.DEFAULTS and not origin.is_policy_option)


def brings_select(option: Option) -> bool:
    """Tell whether the job has a `select` or a `place`.

    Some sites refuse `select`, so we add none.
    """
    origin = option.line.origin
    if is_per_node(option.line):
        return False
    if isinstance(option, Fragment):
        return not origin.is_policy_option and not origin.is_override
    return option.name == SELECT or not origin.is_policy_option


def has_statement(header: Header) -> bool:
    return any(map(brings_select, header.ranked(SELECT, PLACE)))


@dataclass
class Shaper:
    header: Header
    request: Request
    name: str  # This is SELECT or TORQUE_NODES.
    findings: Findings
    _parts: Sequence[_Part] = ()  # These are known once they have been merged.

    def merge(self) -> None:
        """Torque's rules go with `nodes`, PBS's with `select`."""
        options = [
            option
            for option in self.header.options
            if option.name == self.name or isinstance(option, Fragment)
        ]
        parts = [part for option in options if (part := self._read(option))]
        if len(parts) < len(options):
            return
        if self.name == SELECT and not has_statement(self.header):
            self._write_loose(parts)
            return
        if self.name == SELECT:
            parts += self._loose_chunk_resources(parts)
        if not parts:
            return
        places = {option: index for index, option in enumerate(self.header.all_options)}
        parts.sort(key=lambda part: places[part.option])
        self._let_access_give_cpus(parts)
        self._write(parts, self._overlay(parts))
        self._parts = parts

    def _read(self, option: Option) -> _Part | None:
        torque = self.name == TORQUE_NODES
        derived = option.layer is Layer.DERIVED
        # A site's backend knows its own scheduler, so a fault in its text is not ours to report.
        findings = Findings() if derived else self.findings
        with findings.catching(self.name, option):
            parsed = chunks.parse(option.text, torque, isinstance(option, Fragment))
            for chunk in parsed:
                typed, chunk.keys = chunk.keys, {}
                for key, value in typed.items():
                    self._take(chunk, key, value, option, findings)
            if derived:
                self._round_up(parsed)
            elif not any(chunk.copies for chunk in parsed):
                raise Fault('invalid-value', 'it asks for no chunk at all. Raise the count.')
            return _Part(option, parsed)
        return None

    def _take(
        self, chunk: Chunk, key: str, value: str | None, option: Option, findings: Findings
    ) -> None:
        job_wide = table.NOT_IN_NODES if self.name == TORQUE_NODES else table.JOB_RESOURCES
        if key.lower() in table.CHUNK_RESOURCES | table.COUNTS | job_wide:
            key = key.lower()  # PBS queues a job with NCPUS, and never runs it.
        if value is not None:
            value = values.normalise(key, value, option, findings)
        if key in job_wide:
            self._move_out(key, value, option)
        elif key == 'ngpus' and self.name == TORQUE_NODES and is_per_node(option.line):
            findings.add(
                'dropped-request',
                key,
                f'{option} is left out, because PBS gives no GPU to a job with a nodes statement. '
                'Write -l select=... for the nodes.',
                [option],
            )
        else:
            chunk.keys[key] = value

    def _move_out(self, key: str, value: str | None, option: Option) -> None:
        moved = Option(f'-l {key}', value, option.line, option.priority, rewritten=True)
        self.header.insert(moved, after=option)

    def _write_loose(self, parts: list[_Part]) -> None:
        for part in parts:
            part.option.dropped = True
            for key, value in part.chunks[0].keys.items():
                self._move_out(key, value, part.option)

    def _round_up(self, derived: list[Chunk]) -> None:
        whole, left = divmod(
            self.request.job.num_tasks or 0, self.request.job.num_tasks_per_node or 1
        )
        if left and len(derived) == 1 and derived[0].count == str(whole):
            derived[0].count = str(whole + 1)

    def _loose_chunk_resources(self, parts: list[_Part]) -> list[_Part]:
        """Find `-l mem=`, and any resource of the site's that some layer puts in a chunk."""
        keys = table.CHUNK_RESOURCES.union(*(c.keys for part in parts for c in part.chunks))
        by_name = {f'-l {key.lower()}': key for key in keys}
        return [  # In a statement, the + of `ncpus=+2` would start another chunk.
            _Part(option, [Chunk(None, {by_name[option.name]: option.value.removeprefix('+')})])
            for option in self.header.options
            if option.name in by_name and option.value
        ]

    def _let_access_give_cpus(self, parts: list[_Part]) -> None:
        """For a test that states no CPUs ReFrame writes one for each task, which is no request."""
        key = 'ppn' if self.name == TORQUE_NODES else 'ncpus'
        given = [
            chunk.keys[key] or ''
            for part in parts
            for chunk in part.chunks
            if part.option.layer is Layer.ACCESS and not part.option.on_command_line
            if len(part.chunks) == 1 and key in chunk.keys
        ]
        own = [c for part in parts if part.option.layer is Layer.DERIVED for c in part.chunks]
        for chunk in own if given and not self.request.job.num_cpus_per_task else ():
            is_more = not given[-1].isdecimal() or int(given[-1]) > chunk.number(key)
            is_filler = chunk.keys.get(key) == str(self.request.job.num_tasks_per_node or 1)
            if is_more and is_filler:
                del chunk.keys[key]

    def _overlay(self, parts: list[_Part]) -> list[Chunk]:
        ranked = sorted(parts, key=lambda part: part.option.priority)
        shapes = [part for part in ranked if part.sets_shape] or ranked
        shape = shapes[-1]
        merged = [Chunk(chunk.count) for chunk in shape.chunks]
        if merged[0].count is None and isinstance(shape.option, Fragment) and len(shapes) > 1:
            merged[0].count = shapes[-2].chunks[0].count
        if self.name == TORQUE_NODES and merged[0].count is None:
            merged[0].count = '1'
        spread = {part: self._spread(part, shape) for part in parts}
        # The written order fixes each key's place, and then the priority fixes its value.
        for part in parts + ranked:
            for chunk, given in zip(merged, spread[part], strict=False):
                chunk.keys.update(given.keys)
            merged[-1].suffix = part.chunks[-1].suffix or merged[-1].suffix
        return merged

    def _spread(self, part: _Part, shape: _Part) -> list[Chunk]:
        """Work out what `part` gives to each chunk of `shape`."""
        if len(part.chunks) == len(shape.chunks):
            return part.chunks
        if len(part.chunks) == 1:
            # The chunks that a fragment adds with + stand beside the test's own.
            added = isinstance(shape.option, Fragment) and part.option.layer is Layer.DERIVED
            return part.chunks if added else part.chunks * len(shape.chunks)
        self.findings.add(
            'dropped-request',
            self.name,
            f'{part.option} has {len(part.chunks)} kinds of chunk, but {shape.option} replaces '
            'them, so only the resources that they all share are kept. Use the same chunks in '
            'both, or set num_tasks to None.',
            [part.option, shape.option],
        )
        shared = {
            key: value
            for key, value in part.chunks[0].keys.items()
            if all((key, value) in chunk.keys.items() for chunk in part.chunks)
        }
        return [Chunk(None, shared)] * len(shape.chunks)

    def _write(self, parts: list[_Part], merged: list[Chunk]) -> None:
        options = [part.option for part in parts]
        value = chunks.spell(merged)
        kept = {item for chunk in merged for item in chunk.keys.items()}
        lost = [
            part.option.part(f'{key}={given}')
            for part in parts
            for key, given in dict.fromkeys(i for chunk in part.chunks for i in chunk.keys.items())
            if (key, given) not in kept
        ]
        heard = (
            p.option for p in parts if p.sets_shape or kept.intersection(p.chunks[0].keys.items())
        )
        sources = [replace(option) for option in by_priority(heard)]
        if entry := self._line_that_says(value, options):
            entry.options = options[:1]
            statement = options[0]
            statement.value, statement.merged = value, sources
            if len(options) > 1 or isinstance(statement, Fragment):
                statement.line = statement.line._replace(text=entry.lines[0].partition(' ')[2])
            return
        homes = self._homes(options)
        for option in options:
            option.dropped = option not in homes
        for home in homes:
            home.rewritten |= home.name != self.name or isinstance(home, Fragment)
            home.name, home.merged, home.overridden = self.name, sources, lost
            home.rewrite(value)

    def _line_that_says(self, value: str, options: list[Option]) -> Entry | None:
        """Give ReFrame's own line with its statement and the fragments, if it is right."""
        statement, *others = options
        if (
            statement.name != self.name
            or statement.on_command_line
            or not all(isinstance(option, Fragment) for option in others)
            or ':'.join(option.text for option in options) != value
        ):
            return None
        return next(
            (e for e in self.header.entries if e.options == options and not e.touched), None
        )

    def _homes(self, options: list[Option]) -> list[Option]:
        """The statement goes into the script, and into any argument that would replace it."""
        script = [option for option in options if not option.on_command_line]
        arguments = [
            option
            for option in options
            if option.on_command_line
            and option.name == self.name
            and not isinstance(option, Fragment)
        ]
        if not script and not arguments:
            script = [Option(self.name, None, options[0].line, options[0].priority)]
            self.header.insert(script[0])
        return script[:1] + arguments[-1:]

    def _check_rules(self, parts: Sequence[_Part], key: str) -> None:
        """A rule's options lose to the one task that ReFrame writes for a test that states none."""
        for part in parts:
            if part.option.line.origin.is_policy_option and _total(part.chunks, key) > 1:
                self.findings.add(
                    'contradictory-shape',
                    self.name,
                    f'it asks for {part.option}, but its test has one task, so only one starts, on '
                    'one node. Give it a layout such as {nodes: 2, task_per: gpu}, or set '
                    'num_tasks in the test.',
                    [part.option],
                )

    def check_slots(self) -> None:
        parts = self._parts
        if all(part.option.layer is Layer.DERIVED for part in parts):
            return
        merged = Statement.of(self.header).chunks
        if any(values.depends_on_node(*item) for chunk in merged for item in chunk.keys.items()):
            return  # That has been reported already.
        keys = ('ppn',) if self.name == TORQUE_NODES else ('mpiprocs', 'ncpus')
        own = [part for part in parts if part.option.layer is Layer.DERIVED]
        others = [part.option for part in parts if part not in own]
        stated = [chunk for part in own for chunk in part.chunks]
        slots, tasks = _total(merged, *keys), self.request.job.num_tasks or 0
        # Slots are the backend's way of counting only if its own statement had enough.
        too_few = slots < tasks <= _total(stated, *keys)
        lowered = too_few or _total(merged, 'ncpus', 'ppn') < _total(stated, 'ncpus', 'ppn')
        if tasks == slots == 1:
            self._check_rules(parts, keys[0])
        # Only on the submit command line does access beat the test's own statement.
        arguments = [option for option in others if option.on_command_line]
        if lowered and any(option.name == self.name for option in arguments):
            less = 'fewer tasks' if too_few else 'fewer CPUs'
            winners = [option.line for option in arguments]
            report_lowered(self.name, less, own[0].option, winners, self.findings)
        elif too_few:
            self.findings.add(
                'too-few-slots',
                self.name,
                f'with {joined(others)} the job is {self.name}={chunks.spell(merged)}, which has '
                f'{slots} slot(s) for {tasks} tasks. Leave the chunk count and {keys[0]} to the '
                'test, or raise them.',
                others,
            )
        elif lowered:
            winner = Statement.of(self.header).owner(
                'ppn' if self.name == TORQUE_NODES else 'ncpus'
            )
            if winner.origin.template and is_the_sites(winner):
                report_lowered(self.name, 'fewer CPUs', own[0].option, [winner], self.findings)


def _total(statement: list[Chunk], *keys: str) -> int:
    return sum(chunk.copies * chunk.number(*keys) for chunk in statement)
