import os
import sys

import reframe_envres
from reframe_envres.schedulers import REGISTRY

sys.path.append(os.environ['HOME'])
REGISTRY['lsf'] = 'small_dialect:LSF'  # A scheduler in the package has this line in the registry.
reframe_envres.enable('envres.yaml')
