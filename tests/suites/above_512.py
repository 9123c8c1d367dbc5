import reframe as rfm

from .base import hold
from .overcounted import Limited


@rfm.simple_test
class Above(Limited):
    executable = hold(800, 120)
