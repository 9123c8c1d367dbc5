import os
import sys

sys.path.append(os.environ['HOME'])
