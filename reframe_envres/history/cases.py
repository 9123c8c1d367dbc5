"""Keep what the record says of a run's cases, beside their jobs."""

from collections.abc import Iterable

from .record import FAILURES, CaseJson, NotPassedJson, OtherCaseJson, Place, place_of


class Cases:
    """ReFrame's thread changes this, and the thread that writes the record takes copies."""

    def __init__(self, planned: Iterable[CaseJson], counts_every_pass: bool) -> None:
        """Under --reruns and --duration, ReFrame counts the failures of every pass."""
        self._counts_every_pass = counts_every_pass
        self._results: dict[Place, str | None] = dict.fromkeys(map(place_of, planned))
        self._with_job: set[Place] = set()
        self._not_passed: dict[tuple[Place, int], NotPassedJson] = {}

    def note_job(self, place: Place) -> None:
        self._with_job.add(place)
        self._results.pop(place, None)

    def note_pass(self, place: Place, result: str) -> None:
        if place not in self._with_job:
            self._results[place] = result
        self._not_passed.pop((place, 0), None)

    def note_not_passed(self, found: NotPassedJson) -> None:
        stays = self._counts_every_pass and found['result'] in FAILURES
        self._not_passed[place_of(found), found['attempt'] if stays else 0] = found
        self._results.pop(place_of(found), None)

    @property
    def not_passed(self) -> list[NotPassedJson]:
        return list(self._not_passed.copy().values())

    @property
    def others(self) -> list[OtherCaseJson]:
        return [
            OtherCaseJson(test=test, partition=partition, environ=environ, result=result)
            for (test, partition, environ), result in self._results.copy().items()
        ]
