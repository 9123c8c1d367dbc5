"""Each recipe's hook, in stock ReFrame, and what replaces it give the header that the page says."""

import re
import shutil
import textwrap

import pytest
from cases.runner import meaning
from support.clusters import SNAPSHOTS
from support.pages import DOCS
from support.suites import suite

HEAD, *RECIPES = (DOCS / 'how-to' / 'recipes.md').read_text().split('\n## ')
RESULT = re.compile(r"^On `(.*?)`, both give (\w+)('s build)? (.*)", re.MULTILINE | re.DOTALL)


def blocks(text, language):
    return re.findall(rf'```{language}\n(.*?)```', text, re.DOTALL)


def header(site, result, head='', code=''):
    """`code` goes into the test, unless it is a loop for the site file."""
    partition, test, is_build, _ = result
    loop, hook = (code, '') if code.startswith('for ') else ('', code)
    site.write('site.py', head + blocks(HEAD, 'python')[0] + loop)
    edited = f'@rfm.simple_test\nclass Edited({test}):\n{textwrap.indent(hook or "pass", "    ")}'
    site.checks(suite('stream').replace('@rfm.simple_test', ''), edited.replace('Edited', test))
    run = site.reframe('--dry-run', f'--system={partition}')
    assert run.status == 0 and 'WARNING' not in run.output, run.output
    script = run.file(test, 'rfm_build.sh' if is_build else 'rfm_job.sh')
    return [line for line in script.splitlines()[1:] if line.startswith('#')]


@pytest.mark.parametrize('recipe', RECIPES, ids=lambda recipe: recipe.partition('\n')[0])
def test_the_recipe_replaces_the_hook(site, recipe):
    result = RESULT.search(recipe).groups()
    hook, *in_the_test = blocks(recipe, 'python')
    assert re.findall(r'^\*\*(\w+) this .*\n\n```', recipe, re.MULTILINE) == ['Delete', 'Add']
    site.write('envres.yaml', ''.join(blocks(recipe, 'yaml')) or '{}')
    shutil.copy(SNAPSHOTS / 'v1-slurm.json', site.folder / 'cluster.json')
    plain = header(site, result)
    lines = (f'{plain[0].split()[0]} {line}' for line in re.findall('`(.*?)`', result[-1]))
    wanted = meaning([*plain, *lines])
    assert meaning(header(site, result, code=hook)) == wanted
    enable = "import reframe_envres\nreframe_envres.enable('envres.yaml')\n"
    assert meaning(header(site, result, enable, ''.join(in_the_test))) == wanted
