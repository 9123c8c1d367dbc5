"""This is all that a new scheduler takes. It reads LSF's options, of which the last one wins.

It claims none of the duties of `Syntax`, so relative amounts and the time limit are done for it.
"""

from reframe_envres.model.allocation import Allocation, RequestedAmount, Target
from reframe_envres.model.resources import MEMORY, TIME, Amounts
from reframe_envres.model.units import MIB, parse_size
from reframe_envres.schedulers.base import Scheduler
from reframe_envres.schedulers.collisions import highest_wins, repeated
from reframe_envres.schedulers.dialect import Dialect, Portable, Syntax
from reframe_envres.schedulers.header import Header, Option
from reframe_envres.schedulers.parsing import read_entries
from reframe_envres.schedulers.words import split_as_shell

PREFIX = '#BSUB'


def parse(words, line):
    name, *value = (word.text for word in words)
    return [Option(name, ' '.join(value), line)]


class SmallDialect(Dialect):
    syntax = Syntax(
        prefix=PREFIX,
        bare_memory_unit=MIB,
        portable=Portable(memory=('-M {size}',)),
        naming_options=('-J', '-o', '-e'),
    )

    def read(self, request, findings):
        entries = read_entries(request, PREFIX, split_as_shell, parse, findings)
        return Header([entry for entry, _ in entries], PREFIX, lambda x: f'{x.name} {x.value}')

    def settle(self, header, request, findings, nodes):
        for options in repeated(header.options).values():
            highest_wins(options)

    def allocation(self, header, request, forecast):
        requested = [
            *(self._asked(x, MEMORY, parse_size(x.text, MIB)) for x in header.ranked('-M')),
            *(self._asked(x, TIME, int(x.text) * 60) for x in header.ranked('-W')),
        ]
        size = Amounts(cpus=request.job.num_tasks or 1, nodes=1, jobs=1)
        return Allocation(tuple(requested), size, size)

    def _asked(self, option, resource, amount):
        return RequestedAmount(resource, amount, option.sources, Target(option.name))

    def set(self, header, asked, amount, why):
        (option,) = header.ranked(asked.target.option)
        return option.adjust(str(amount // (MIB if asked.resource is MEMORY else 60)), why)


LSF = Scheduler('lsf', SmallDialect())
