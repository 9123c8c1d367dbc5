"""How many random cases a test tries. CI sets THOROUGH, and `make test` takes the first fifth."""

import os

IS_THOROUGH = bool(os.environ.get('THOROUGH'))


def tries(count):
    return count if IS_THOROUGH else max(2, count // 5)
