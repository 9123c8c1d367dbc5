"""Say what advice would save of the night's requests, and what it leaves out."""

from collections.abc import Iterator
from typing import NamedTuple

from ...history.advice import Advice
from ...history.rounding import say
from ...model.resources import MEMORY, Resource
from ...model.units import MIB
from .. import advice_text
from ..advice_text import ASKED, LeftOut
from . import totals
from .runs import Runs

_FURTHER_JOBS = 'each case counts with the request of one job, without its other attempts or copies'


class Saving(NamedTuple):
    """A case that last ran before this night has no part in it."""

    advice: list[Advice]
    left_out: dict[Resource, list[LeftOut]]

    @property
    def to_resize(self) -> list[Advice]:
        return [one for one in self.advice if one.steps_for(one.latest)]

    @property
    def sentence(self) -> str:
        return advice_text.saving(self.advice)

    def rests(self) -> Iterator[tuple[Resource, str, list[LeftOut]]]:
        """Give a sentence on what is left out of each resource, and its parts."""
        for resource, parts in self.left_out.items():
            if rest := sum(part.amount for part in parts):
                whole = rest + advice_text.still_to_be_had(self.advice, resource)['before']
                share = f'{say(resource, rest)} of the {say(resource, whole)}'
                yield resource, f'{share} of {ASKED[resource]} would stay as it is.', parts


def saving(runs: Runs) -> Saving:
    advice = [one for one in runs.advice if one.case in runs.history]
    left_out = {resource: advice_text.left_out(advice, resource) for resource in ASKED}
    # With this part, the figures add up to the night's total.
    counted = advice_text.still_to_be_had(advice, MEMORY)['before']
    counted += sum(part.amount for part in left_out[MEMORY])
    if (further := totals.sums(runs.jobs)[0]['reserved'] - counted) >= MIB:
        left_out[MEMORY].append(LeftOut(_FURTHER_JOBS, further, []))
        left_out[MEMORY].sort(key=lambda part: -part.amount)
    return Saving(advice, left_out)
