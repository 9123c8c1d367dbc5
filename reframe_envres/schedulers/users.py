"""Tell who submits the jobs."""

import grp
import os
import pwd
from contextlib import suppress

from .commands import ClusterError


def user_and_groups() -> tuple[str, list[str]]:
    """Give the names that a scheduler goes by, whatever USER says. The primary group is first."""
    try:
        user = pwd.getpwuid(os.getuid())
    except KeyError:
        raise ClusterError('your user id has no name on this host.') from None
    numbers = (user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid), *os.getgroups())
    groups = []
    for number in dict.fromkeys(numbers):
        with suppress(KeyError):
            groups.append(grp.getgrgid(number).gr_name)
    return user.pw_name, groups
