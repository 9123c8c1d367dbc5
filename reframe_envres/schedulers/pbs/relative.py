"""Turn the amounts that depend on a chunk's node or its CPUs into numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...model.findings import Findings
from ...model.relative import ComputedAmount, EligibleNodes, NodeType, is_proportional, turn_of
from ...model.resources import CPUS, MEMORY
from ...model.units import describe_size
from ..header import Header, Option
from ..nodes import NodeLookup
from . import table, values
from .chunks import Chunk, Statement
from .quoting import unquote_item


@dataclass
class RelativeAmounts:
    """This computes the relative amounts of a merged header."""

    header: Header
    nodes: NodeLookup

    def _job_wide(self) -> dict[str, Option]:
        return {
            option.name[3:]: option
            for option in self.header.options
            if option.name[3:] in table.RELATIVE
        }

    def _chunks(self) -> list[Chunk]:
        """With no statement, the job-wide amounts make one."""
        loose = Chunk(None, {key: option.value for key, option in self._job_wide().items()})
        return Statement.of(self.header).chunks or [loose]

    def eligible(self, index: int) -> EligibleNodes:
        job, chunk = self.nodes.job, self._chunks()[index]
        cpus = chunk.number('ncpus') * chunk.number('ppn')
        if any(values.depends_on_node(key, chunk.keys.get(key)) for key in ('ncpus', 'ppn')):
            tasks = chunk.number('mpiprocs') if 'mpiprocs' in chunk.keys else job.num_tasks_per_node
            cpus = (tasks or 1) * (job.num_cpus_per_task or 1)
        eligible = self.nodes.eligible(self.header.directives(), index, NodeType(job.node, cpus))
        is_whole = self._has_nodes_to_itself()
        types = (
            node._replace(cpus=node.cpus or cpus, is_whole=is_whole) for node in eligible.types
        )
        return eligible._replace(types=tuple(types))

    def _has_nodes_to_itself(self) -> bool:
        """Tell whether each of the job's chunks has its own host. Otherwise they may share one."""
        statement = Statement.of(self.header)
        places = ':'.join(option.text.lower() for option in self.header.ranked(table.PLACE))
        may_share = statement.is_one_chunk_per_task(self.nodes.job) and 'scatter' not in places
        return 'excl' in places and not may_share and not ('pack' in places and statement.nodes > 1)

    def compute(self, findings: Findings) -> None:
        for index, chunk in enumerate(Statement.of(self.header).chunks):
            for key in _in_turn(chunk.keys):
                statement = Statement.of(self.header)
                with findings.catching(key, statement.owner(key)):
                    amount, told, _ = self._amount(key, chunk.keys[key] or '', index)
                    statement.set(index, key, _spell(key, amount) if amount else None, told)
        job_wide = self._job_wide()
        for key in _in_turn({key: option.value for key, option in job_wide.items()}):
            with findings.catching(key, job_wide[key]):
                self._compute_job_wide(key, job_wide[key])

    def _compute_job_wide(self, key: str, option: Option) -> None:
        chunks = self._chunks()
        amounts = [self._amount(key, option.text, index) for index in range(len(chunks))]
        total = sum(each.amount * chunk.copies for each, chunk in zip(amounts, chunks, strict=True))
        nodes = sum(chunk.copies for chunk in chunks)
        told = '; '.join(dict.fromkeys(each.text for each in amounts))
        if not total:
            option.remove(f'as it comes to {told}')
        else:
            option.adjust(_spell(key, total), told + (f'; on {nodes} nodes' if nodes > 1 else ''))

    def _amount(self, key: str, value: str, index: int) -> ComputedAmount:
        text, eligible = unquote_item(value), self.eligible(index)
        if not text.endswith(table.PER_CPU):
            self.header.computed.append(found := eligible.compute(text, table.RELATIVE[key]))
            return found
        each, cpus = values.size_of(text.removesuffix(table.PER_CPU)), eligible.types[0].cpus or 1
        return ComputedAmount(
            each * cpus, f'{describe_size(each)} for each of {CPUS.describe(cpus)}'
        )


def _in_turn(keys: Mapping[str, str | None]) -> list[str]:
    open_keys = (key for key in keys if values.depends_on_node(key, keys[key]))
    return sorted(
        open_keys, key=lambda k: turn_of(table.RELATIVE[k], is_proportional(keys[k] or ''))
    )


def _spell(key: str, amount: int) -> str:
    return values.spell_memory(amount) if table.RELATIVE[key] == MEMORY else str(amount)
