"""This configuration file of ReFrame's switches reframe-envres on, and sets nothing else.

    reframe -C "$(reframe-envres config-path)" -C site.yaml ...

REFRAME_ENVRES_POLICY names its policy.

This folder has no __init__.py, or ReFrame would import the package again under another name.
"""

import os
import sys

# ReFrame's remote detection job may load this file with a ReFrame of its own, without us.
if not any(argument.startswith('--detect-host-topology') for argument in sys.argv):
    sys.path.append(os.path.join(os.path.dirname(__file__), 'path'))  # It may be installed apart.
    import reframe_envres

    if reframe_envres.is_wanted():
        from reframe_envres.plugin.shortcuts import hide_imported_code

        hide_imported_code()
        from reframe_envres.plugin.activation import activate_from_environment

        activate_from_environment()

site_configuration = {}  # type: ignore[var-annotated]  # ReFrame wants a plain assignment
