import pytest

pytest.register_assert_rewrite(
    'support.changing', 'support.waiting', 'support.memory', 'support.quotas'
)
