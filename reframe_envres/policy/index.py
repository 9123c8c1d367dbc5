"""Find the selectors that match a job, without trying them all."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..model.selectors import Scope, Selector


def fixed_start(pattern: str) -> str:
    """Give the text with which every name that matches the pattern starts."""
    return re.split(r'[*?[]', pattern, maxsplit=1)[0]


class SelectorIndex:
    """A policy may have a rule for each test, and trying each on each job would take too long.

    So a selector that names tests is filed under the start of each name, up to its first wildcard.
    One that names only tags is filed under each tag. All others are filed under the empty start,
    which every name has. Only those that are filed under something that the job has are tried.
    """

    def __init__(self, selectors: Sequence[Selector]) -> None:
        self._selectors = selectors
        self._by_start: dict[str, list[int]] = defaultdict(list)
        self._by_tag: dict[str, list[int]] = defaultdict(list)
        for index, selector in enumerate(selectors):
            if selector.tags and not selector.tests:
                for tag in selector.tags:
                    self._by_tag[tag].append(index)
            else:
                starts = {*map(fixed_start, selector.test_globs), *selector.exact_tests}
                for start in starts or ['']:
                    self._by_start[start].append(index)
        self._lengths = set(map(len, self._by_start))

    def matching(self, scope: Scope) -> list[int]:
        """Give the positions of the selectors that match, in order."""
        names = (scope.test.class_name, *scope.test.shown)
        starts = {name[:length] for name in names for length in self._lengths}
        tried = {index for start in starts for index in self._by_start.get(start, ())}
        tried.update(index for tag in scope.tags for index in self._by_tag.get(tag, ()))
        return [index for index in sorted(tried) if self._selectors[index].matches(scope)]
