"""Read from a PBS header what each task gets, and tell PBS of its threads."""

from ...model.binding import Tasks
from ...model.job import Job
from ...model.layers import Layer, Origin
from ..header import Header
from .chunks import Statement


def tasks_of(header: Header, job: Job) -> Tasks | None:
    statement = Statement.of(header)
    if len(statement.chunks) != 1:
        return None
    chunk = statement.chunks[0]
    tasks, cpus = chunk.number('mpiprocs'), chunk.number('ncpus')
    if 'ppn' in chunk.keys:  # Torque counts no tasks.
        tasks, cpus = job.num_tasks_per_node or 1, chunk.number('ppn')
    # ReFrame writes one CPU for each task of a test that states none.
    is_stated = job.num_cpus_per_task or (
        'ncpus' in chunk.keys and statement.owner('ncpus').origin.layer is not Layer.DERIVED
    )
    each = cpus // tasks if tasks and is_stated else 0
    return Tasks(
        tasks * chunk.copies,
        None if statement.is_one_chunk_per_task(job) else tasks,
        min(each, job.num_cpus_per_task or each) or None,
        gpus=chunk.number('ngpus') if 'ngpus' in chunk.keys else 0,
        one_cpu_per_core=not job.uses_threads,
    )


def tell_threads(header: Header, threads: int, origin: Origin) -> None:
    """PBS sets OMP_NUM_THREADS in every job, to all the CPUs of a chunk unless it is told."""
    statement = Statement.of(header)
    if 'ompthreads' not in statement.chunks[0].keys:
        statement.set(0, 'ompthreads', str(threads), f'ompthreads by {origin}')
