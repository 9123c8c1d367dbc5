import os
import sys

import psutil  # noqa: F401  The other user may be unable to read our packages.

from reframe_envres.clock import Clock
from reframe_envres.policy.pools import Quotas
from reframe_envres.quota import shared
from reframe_envres.quota.folder import Folder
from reframe_envres.quota.lookup import JobFinder

observer = JobFinder(lambda name: None).observer(Clock())
os.setgroups([4000]), os.setgid(int(sys.argv[2])), os.setuid(int(sys.argv[2])), os.umask(0o077)
shared.SharedAdmission(Quotas({'gpus': 4}), Folder(sys.argv[1]), observer).close()
