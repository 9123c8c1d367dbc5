import pytest

pytest.register_assert_rewrite('support.memory', 'support.quotas')
