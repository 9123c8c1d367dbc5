"""The process from which `forking.py` forks imports this. It doesn't switch the plugin on."""

import gc
import importlib
import pkgutil

import reframe.core.backends
import reframe.frontend.cli

import reframe_envres

for module in pkgutil.walk_packages(reframe_envres.__path__, 'reframe_envres.'):
    importlib.import_module(module.name)
reframe.core.backends.getscheduler('local')  # This imports all of ReFrame's backends.
reframe.core.backends.getlauncher('local')
gc.freeze()
