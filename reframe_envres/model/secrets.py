"""Hide the values of variables in options and commands, which may be tokens or passwords."""

import re

MASK = '***'
EXPORTING = ('--export', '-v')

# These variables say how many threads a task has and where they run, so they are no secret.
_FOR_BINDING = re.compile(
    r"""OMP_\w+ | GOMP_CPU_AFFINITY | KMP_(AFFINITY|HW_SUBSET|PLACE_THREADS) | \w+_NUM_THREADS
    | I_MPI_PIN\w* | HYDRA_(BINDING|MAPPING|MEMBIND) | MV2_(CPU_\w+|ENABLE_AFFINITY)
    | (OMPI|PRTE)_MCA_(hwloc|rmaps)_\w+ | MPICH_(RANK_REORDER_METHOD|CPUMASK_DISPLAY)
    | (SLURM|SRUN)_((CPU|GPU|MEM)_BIND\w*|CPUS_PER_TASK|DISTRIBUTION|HINT|THREADS_PER_CORE)
    | (CUDA|ROCR|HIP)_VISIBLE_DEVICES | ZE_AFFINITY_MASK""",
    re.VERBOSE,
)

# A comma or a space within one of these ends nothing. What is never closed runs to the end.
_ENCLOSED = r"""(?x:
    \\"(?:(?!\\").)*(?:\\")? | \\'(?:(?!\\').)*(?:\\')? | \\+.
    | "(?:\\.|[^"\\])*"? | '[^']*'? | `[^`]*`? | \$\([^)]*\)? | \$\{[^}]*\}?
)"""
# The list ends where the next option begins. To sbatch, -v with no value means verbose.
_LIST = re.compile(
    rf'(?<![\w-])(--export(?:=|\s+)|-[fGhIVXz]*v\s*(?=[^\s-]))((?:{_ENCLOSED}|(?!\s+-).)*)',
    re.DOTALL,
)
_END_OF_QUOTED_ITEM = r"""["'](?=,["']?\w+=)"""
_VALUE = re.compile(rf'(?<==)(?:{_END_OF_QUOTED_ITEM}|{_ENCLOSED}|[^,])+', re.DOTALL)
_PLACEHOLDER = re.compile(r'\{[\w.]+\}|<[\w.]+>')

_NAME, _WORD = r'[A-Za-z_][\w-]*', rf'(?:{_ENCLOSED}|\S)+'
_IN_A_COMMAND = re.compile(
    rf"""(?<![\w-]) (?:--?map-by|--distribution|-m) \s+ [\w:=,]+  # Its PE=4 is no variable.
    | (?P<option> --export (?:=|\s+) ) (?P<list> {_WORD})
    | (?P<flag> (?<![\w-]) --?g?env \s+ ["']? (?P<named> {_NAME}) ["']? \s+ ) {_WORD}
    | (?: (?<![^\s"';(]) | (?<=env=) | (?<=\s-x) ) (?= ["']? (?P<assigned> {_NAME}) = ) {_WORD}""",
    re.VERBOSE | re.DOTALL,
)
_FURTHER_VARIABLE = re.compile(r'(?<=[\s,;])([A-Z_][A-Z0-9_]*)=')


def is_for_binding(variable: str) -> bool:
    return bool(_FOR_BINDING.fullmatch(variable))


def masked(text: str, values: re.Pattern[str] = _VALUE) -> str:
    """Mask an option or a template as it was typed."""
    return _LIST.sub(lambda found: found[1] + masked_list(found[2], values), text)


def masked_list(variables: str, values: re.Pattern[str] = _VALUE) -> str:
    """Mask a list such as `ALL,TOKEN=abc`. A template's placeholder is no secret."""
    return values.sub(
        lambda found: found[0] if _PLACEHOLDER.fullmatch(found[0]) else MASK, variables
    )


def masked_value(option: str, value: str) -> str:
    return masked_list(value) if option in EXPORTING else value


def masked_command(command: str) -> str:
    """Mask the variables that a command sets or hands to a launcher, but those for binding."""
    return _IN_A_COMMAND.sub(_masked_words, command)


def _masked_words(found: re.Match[str]) -> str:
    if variables := found['list']:

        def value(item: re.Match[str]) -> str:
            name = variables[: item.start() - 1].rpartition(',')[2].lstrip('"\'')
            return item[0] if _may_show(name, item[0]) else MASK

        return found['option'] + _VALUE.sub(value, variables)
    name = found['named'] or found['assigned']
    if not name or _may_show(name, found[0]):
        return found[0]
    return (found['flag'] or f'{name}=') + MASK


def _may_show(name: str, text: str) -> bool:
    """One word may set several variables, as in `--env OMP_NUM_THREADS=4,TOKEN=abc`."""
    return all(map(is_for_binding, (name, *_FURTHER_VARIABLE.findall(text))))


def exports(text: str) -> bool:
    """Tell whether the values that fill this template may be those of variables."""
    return bool(_LIST.search(text))
