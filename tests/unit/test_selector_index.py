from hypothesis import given
from hypothesis import strategies as st

from reframe_envres.commands.lint.policy import Tests as Known
from reframe_envres.model.selectors import Scope, Selector
from reframe_envres.model.selectors import TestName as Name
from reframe_envres.policy.index import SelectorIndex

TEXTS = st.sampled_from(['A', 'AB', 'A %x=[1]', 'A %x=1', 'B', 'B*'])
PATTERNS = st.frozensets(TEXTS | st.sampled_from(['*', 'A*', '?B', '[AB]', '*=1']), max_size=2)
TAGS = st.frozensets(st.sampled_from('tuv'), max_size=2)
SELECTORS = st.builds(
    lambda tags, globs, exact: Selector(tags=tags, test_globs=globs, exact_tests=exact),
    TAGS,
    PATTERNS,
    st.frozensets(TEXTS, max_size=1),
)
NAMES = TEXTS.map(lambda text: Name(text.split()[0], (text,)))


@given(st.lists(SELECTORS), TAGS, NAMES | st.just(Name()))
def test_the_index_finds_what_trying_every_selector_finds(selectors, tags, name):
    scope = Scope('s:p', 'e', tags, test=name)
    want = [index for index, selector in enumerate(selectors) if selector.matches(scope)]
    assert SelectorIndex(selectors).matching(scope) == want


@given(SELECTORS.filter(lambda selector: selector.tests), st.sets(NAMES))
def test_lint_finds_a_rules_test_as_trying_every_test_does(selector, names):
    known = Known((), names, (), lambda _: False)
    assert known.has_match(selector) == any(map(selector.matches_test, names))
