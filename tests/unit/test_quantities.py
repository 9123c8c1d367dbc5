import pytest

from reframe_envres.model.findings import Fault
from reframe_envres.model.units import describe_duration, parse_duration, parse_size


@pytest.mark.parametrize('text', ['4G', '4g', '4GB', '4Gi', '4 GiB', '4096m', '4.0gib', ' 4G '])
def test_sizes_are_powers_of_1024(text):
    assert parse_size(text) == 4 * 1024**3


@pytest.mark.parametrize('text', ['90m', '1h30m', '1H 30M', '01:30:00', '90:00', '0-1:30', '1.5h'])
def test_durations(text):
    assert parse_duration(text) == 5400


def test_fractions_round_up():
    assert (parse_size('1.0001k'), parse_duration('1.5s')) == (1025, 2)


@pytest.mark.parametrize('parse', [parse_size, parse_duration])
@pytest.mark.parametrize(
    'text', ['', '4', '-1m', '1e3m', '1,5m', 'nan', '\u0664m', '9' * 5000 + 'm']
)
def test_anything_else_is_refused(parse, text):
    with pytest.raises(Fault):
        parse(text)


def test_a_time_that_a_clock_has_made_negative_is_no_time():
    assert describe_duration(-48 * 3600 + 14) == '0s'
