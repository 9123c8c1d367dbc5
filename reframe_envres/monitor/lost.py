"""Tell of a job that the scheduler no longer lists, while ReFrame still waits for it.

Slurm's accounts may keep a cancelled job as REQUEUED, and ReFrame's PBS backends wait for output
files that a job which never ran does not leave.
"""

from collections.abc import Sequence

from ..schedulers.status import End
from . import giving_up
from .giving_up import ANY, NEVER_STARTS
from .link import Link, named_ref
from .pending import LOST
from .run import Absence, JobRun, State

# Every job that ends is gone a moment before ReFrame notices, and ReFrame may be busy for long.
# So a job is lost only after ReFrame has asked about it this often, over this many seconds.
VAIN_POLLS, GRACE = 3, 15
_ALIVE = ('PENDING', 'QUEUED', 'RUNNING')  # These are ReFrame's words.
_FORGOTTEN = End('it has no record of how the job ended')


def needs_attention(link: Link, run: JobRun) -> bool:
    absence = run.absence
    if run.state is not State.MISSING or not absence:
        return False
    if absence.polls < VAIN_POLLS or absence.last_poll_at - absence.first_poll_at < GRACE:
        return False
    # A site's own backend may submit to a scheduler that our commands don't reach.
    if not run.wait.was_listed and run.wait.reframe_state in _ALIVE:
        return False
    return not absence.end or bool(_expired(link, run, absence))


def attend(link: Link, runs: Sequence[JobRun]) -> None:
    link.refresh(runs)  # The last listing may be old, if the later ones have failed.
    gone = {run: absence for run in runs if (absence := run.absence) and run.state is State.MISSING}
    alive = link.control.search.overlooked([*map(named_ref, gone)]) if gone else set()
    gone = {run: absence for run, absence in gone.items() if named_ref(run) not in alive}
    unknown = [run.ref for run, absence in gone.items() if not absence.end]
    ends = link.control.ends(unknown) if unknown else {}
    for run, absence in gone.items():
        end = absence.end or ends.get(run.id or '', _FORGOTTEN)
        run.note_end_by_scheduler(end)
        outlook = giving_up.outlook(link.policy, run, NEVER_STARTS, 'never-starts', LOST)
        news = f'{_words(run, end)} {outlook}'
        link.lines.tell(run, LOST, news, 'are no longer known to the scheduler')
        if expired := _expired(link, run, absence):
            _give_up(link, run, end, *expired)


def _expired(link: Link, run: JobRun, absence: Absence) -> tuple[str, str] | None:
    """Give the code and the words of the key of give_up whose time is up."""
    gone_for = link.clock.now() - absence.since
    for key, code in ((NEVER_STARTS, 'never-starts'), (ANY, 'waited-too-long')):
        allowed = giving_up.time_allowed(link.policy, run, key)
        if allowed and gone_for >= allowed.seconds and link.policy.refuses(code, LOST):
            return code, giving_up.describe_time(allowed, key)
    return None


def _give_up(link: Link, run: JobRun, end: End, code: str, after: str) -> None:
    if end.has_finished:
        link.lines.say(f'{run.label}: job {run.id} has run, so its sanity check decides.')
        run.give_up(None)
    else:
        message = f'job {run.id} {_words(run, end)} The wait was ended after {after}.'
        run.give_up(link.policy.finding(code, LOST, message))


def _words(run: JobRun, end: End) -> str:
    state = run.wait.reframe_state
    seen = f' (its state there is {state})' if state and state != 'COMPLETED' else ''
    words = (
        f"is no longer in the scheduler's queue, but ReFrame still waits for it{seen}. The "
        f'scheduler says that {end.words}.'
    )
    if run.resolution.allocation.clusters and not state:
        words += " ReFrame sees another cluster's jobs only with its slurm_multi_cluster_mode."
    return words
