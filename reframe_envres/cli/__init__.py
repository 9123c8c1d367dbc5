"""The `reframe-envres` command."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ..loading import POLICY_SCHEMA

_ACTIVATING_FILE = Path(__file__).resolve().parents[1] / 'activation' / 'envres_on.py'


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog='reframe-envres', description='Tools for the reframe-envres plugin of ReFrame.'
    )
    parser.add_argument(
        '--version', action='version', version=f'%(prog)s {version("reframe-envres")}'
    )
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    commands.add_parser(
        'config-path',
        help='print the path of the configuration file that switches the plugin on',
        description='Example: reframe -C "$(reframe-envres config-path)" -C site.yaml -c checks -r',
    ).set_defaults(output=lambda: str(_ACTIVATING_FILE))
    commands.add_parser('schema', help="print the policy's JSON Schema").set_defaults(
        output=lambda: POLICY_SCHEMA.read_text().rstrip()
    )
    print(parser.parse_args(arguments).output())
    return 0
