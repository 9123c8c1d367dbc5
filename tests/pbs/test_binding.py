"""Binding on a real OpenPBS, which sets OMP_NUM_THREADS in every job."""

from support.suites import plain


def test_pbs_is_told_of_the_threads_unless_the_site_has_said_otherwise(pbs_site, pbs):
    pbs_site.program('mpiexec', '[ "$1" = --version ] || { shift 2; exec "$@"; }')
    pbs_site.configure(
        policy={'rules': [{'cluster': 'live', 'node': {'sockets': 2}}]},
        launcher='mpiexec',
        prepare_cmds=[f'PATH={pbs_site.folder}/bin:$PATH'],
        templates={'team': ['ompthreads={size}']},
    )
    sockets, threads = {'layout': {'task_per': 'socket'}}, {'binding': {'threads': 'cores'}}
    asked = {
        'Cores': sockets | threads,
        'Two': sockets | {'binding': {'threads': 2}},
        'Own': sockets | threads | {'team': {'size': 3}},
        'Unstated': threads,
        'LayoutAlone': sockets,
    }
    show = {'executable': 'printenv OMP_NUM_THREADS', 'postrun_cmds': ['echo done']}
    pbs_site.checks(plain(**{name: {'extra_resources': x, **show} for name, x in asked.items()}))
    run = pbs_site.reframe('-r').passed()
    assert 'WARNING' not in run.output
    got = {
        name: (
            pbs.job(case['jobid'])['Resource_List']['select'].partition('ompthreads=')[2][:1],
            run.file(name, 'rfm_job.out').split()[0],
        )
        for name, case in run.cases.items()
    }
    assert got == {
        'Cores': ('4', '4'),
        'Two': ('2', '2'),
        'Own': ('3', '3'),
        'Unstated': ('', '1'),
        'LayoutAlone': ('', '8'),
    }
