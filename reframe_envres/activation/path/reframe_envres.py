"""Let a ReFrame that is installed elsewhere import the package. This folder goes into PYTHONPATH.

The package's own folder would not do there. It may have a second ReFrame, and other releases of
the packages that ReFrame pins, and the tests' jobs would inherit all of those.
"""

import importlib.util
import sys
from pathlib import Path

package = Path(__file__).resolve().parents[2]
sys.path.append(str(package.parent))  # At the end, it only adds the packages that ReFrame lacks.
spec = importlib.util.spec_from_file_location(__name__, str(package / '__init__.py'))
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
