"""Measure how the report and the writing of a record grow with the jobs."""

import copy
import json
import math
import random
import shutil
import tempfile
import time
from pathlib import Path

from measuring import best, report, run
from playwright.sync_api import sync_playwright

from reframe_envres.files import with_one_to_a_line
from reframe_envres.history.files import RecordFile
from reframe_envres.history.writer import Journal

SEED = json.loads((Path(__file__).parents[1] / 'tests/records/v1-night-2.json').read_text())


def jobs(count):
    """Variations on a real record: a job starts each second, and has 60 samples."""
    chance = random.Random(1)
    for index in range(count):
        job = copy.deepcopy(chance.choice(SEED['jobs']))
        start, nodes = SEED['run']['started'] + index, [f'nid{chance.randrange(count // 10):05}']
        sizes = [chance.randrange(1 << 20, 1 << 31) for _ in range(60)]
        job.update(
            test=f'{job["test"]} %size={index} %compiler=gnu',
            nodes=nodes,
            parts=[{'nodes': nodes, 'started': start, 'ended': start + 60}],
            samples=[[start + second, size] for second, size in enumerate(sizes)],
            peak=max(sizes),
            peak_at_most=max(sizes),
            id=str(index),
            elapsed=chance.randrange(60, 600),
            elapsed_at_most=600,
            cpu_seconds=chance.randrange(600),
        )
        job['resizing']['memory']['own'] = 40 << 30  # Then each job gets a rule.
        for directive in job['directives']:
            for line in (line for line in directive['sources'] if 'rule' in line):
                line['rule'] = f'sizes.yaml, rule {index}'
        job['times'].update(submitted=start, started=start, ended=start + 60, released=start + 60)
        yield job


def rendering(count, folder):
    record = {**SEED, 'jobs': list(jobs(count))}
    record['run'] = {**SEED['run'], 'updated': SEED['run']['started'] + count + 60}
    Path(folder, 'run.json').write_text(json.dumps(record))
    cost = best(
        run(folder, 'reframe-envres', 'report', 'run.json', '-o', 'page.html') for _ in range(2)
    )
    return cost.wall, Path(folder, 'page.html').stat().st_size


def reading(nights, folder):
    """The CPU time of `report` and of `suggest`, on so many nights of the same 15 jobs."""
    own = Path(folder, f'{nights}-nights')
    own.mkdir()
    for night in range(nights):
        started = SEED['run']['started'] + night * 86400
        record = {**SEED, 'jobs': list(jobs(15))}
        record['run'] = {**SEED['run'], 'started': started, 'updated': started + 100}
        (own / f'{night}.json').write_text(json.dumps(record))
    return {x: run(folder, 'reframe-envres', x, own.name).cpu for x in ('report', 'suggest')}


def searching(folder):
    """The slowest key, until the page is laid out again."""
    typing = """() => Math.max(...['b', 'bi', 'big', 'big 4', 'big 49', ''].map((value) => {
        const started = performance.now();
        const box = document.getElementById("search");
        box.value = value;
        box.dispatchEvent(new Event('input'));
        return document.body.offsetHeight && performance.now() - started;
    }))"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which('chromium')).new_page()
        page.goto(Path(folder, 'page.html').as_uri())
        return page.evaluate(typing)


def writing(count, folder):
    """The CPU time and the bytes of all writes, with the run's clock simulated."""
    file, entries, pending = (
        RecordFile(Path(folder, f'{count}.json')),
        Journal(),
        list(jobs(count)),
    )
    clock = {'now': 0}
    added = written = 0
    started = time.process_time()
    while clock['now'] < count + 60:
        clock['now'] += file.pause
        for index in range(added, added := min(count, math.floor(clock['now']))):
            entries.add(lambda index=index: (pending[index], clock['now'] > index + 60))
        file.write(with_one_to_a_line({'version': 1}, 'jobs', entries.jobs()))
        written += file.size
    return time.process_time() - started, written


def main():
    with tempfile.TemporaryDirectory() as folder:
        (small, _), (large, size) = rendering(500, folder), rendering(5000, folder)
        report('report -o, 5,000 jobs over 500', large / small, at_most=12, detail=f'{large:.1f} s')
        report('the page of 5,000 jobs, in MB', size / 1e6, at_most=5)
        report('a search on that page, in ms', searching(folder), at_most=100)
        report('the page of 15 jobs, in kB', rendering(15, folder)[1] / 1e3, at_most=300)
        month, year = reading(30, folder), reading(300, folder)
        for name, cost in year.items():
            report(f'{name}, 300 nights over 30', cost / month[name], at_most=10)
        few, many = writing(500, folder), writing(5000, folder)
        report('writing the record, CPU time of 5,000 jobs over 500', many[0] / few[0], at_most=12)
        report('writing the record, bytes of 5,000 jobs over 500', many[1] / few[1], at_most=12)


if __name__ == '__main__':
    main()
