"""`reframe-envres example` copies the site that the tutorial uses."""

import shutil
from pathlib import Path

import click

from ..model.findings import CommandError
from . import terminal

_EXAMPLE = Path(__file__).resolve().parents[1] / 'example'


@click.command()
@click.argument('folder', type=click.Path(readable=False, path_type=Path))
def example(folder: Path) -> None:
    """Copy a small site, its tests and a snapshot of its cluster.

    The tutorial uses these files, and they need no cluster. FOLDER must be new or empty.

    \b
    Example:
      reframe-envres example tutorial
    """
    files = sorted(path for path in _EXAMPLE.rglob('*') if path.suffix in ('.py', '.json'))
    names = [path.relative_to(_EXAMPLE) for path in files]
    try:
        if folder.exists() and any(folder.iterdir()):
            raise CommandError(f'{folder} is not empty, so it is left as it is. Name a new folder.')
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            # The modes are not copied, because a site's installation may be read-only.
            shutil.copyfile(_EXAMPLE / name, folder / name)
    except OSError as error:
        raise CommandError(f'cannot write {folder}: {error.strerror}. Name a new folder.') from None
    terminal.show((f'Wrote {folder / name}.', '') for name in names)
