"""Each recipe's hook, in stock ReFrame, and its policy give the header that the page says."""

import re
import textwrap

import pytest
from cases.runner import meaning
from support.runs import ROOT
from support.suites import suite

HEAD, *RECIPES = (ROOT / 'docs' / 'recipes.md').read_text().split('\n## ')


def block(text, language):
    return re.search(rf'```{language}\n(.*?)```', text, re.DOTALL)[1]


def header(site, partition, head='', hook=''):
    site.write('site.py', head + block(HEAD, 'python'))
    site.checks(suite('stream') + textwrap.indent(hook, '    '))
    run = site.reframe('--dry-run', f'--system={partition}')
    assert run.status == 0 and 'WARNING' not in run.output, run.output
    (script,) = site.folder.glob('stage/*/*/*/Stream/rfm_job.sh')
    return [line for line in script.read_text().splitlines()[1:] if line.startswith('#')]


@pytest.mark.parametrize('recipe', RECIPES, ids=lambda recipe: recipe.partition('\n')[0])
def test_the_policy_replaces_the_hook(site, recipe):
    partition, *lines = re.findall('`(.*?)`', re.search('^On `.*', recipe, re.MULTILINE)[0])
    site.write('envres.yaml', block(recipe, 'yaml'))
    plain = header(site, partition)
    wanted = meaning([*plain, *(f'{plain[0].split()[0]} {line}' for line in lines)])
    assert meaning(header(site, partition, hook=block(recipe, 'python'))) == wanted
    enable = "import reframe_envres\nreframe_envres.enable('envres.yaml')\n"
    assert meaning(header(site, partition, head=enable)) == wanted
