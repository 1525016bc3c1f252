"""Every budget of the analysis. One that cuts what captured code needs is reported, as `analysis-limit`."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Annotated

import msgspec


def _cuts(consequence: str) -> msgspec.Meta:
    return msgspec.Meta(description=consequence)


def _widens(consequence: str) -> msgspec.Meta:
    """Past it the analysis knows less of what makes code safe, so it can report more, but loses no array or callee."""
    return msgspec.Meta(description=consequence, extra={"widens": True})


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    # Summaries of functions.

    call_depth: Annotated[int, _cuts("Calls that are nested deeper than this are not followed.")] = 8000
    value_nesting: Annotated[int, _cuts("What lies deeper than this in a container or an object is dropped.")] = 12
    call_targets: Annotated[int, _cuts("A call with more targets gives only the result that they declare.")] = 8
    argument_sets: Annotated[
        int, _cuts("For one owner, one of the many targets of a call is run on no more sets of arguments.")
    ] = 200
    root_runs: Annotated[
        int, _cuts("After this many further sets below one root or kernel, each target gets just one.")
    ] = 14_000
    region_runs: Annotated[
        int, _cuts("The same, below a capture region. A root can say what the region leaves open, and gets more.")
    ] = 2000
    mixed_options: Annotated[
        int, _cuts("Below many targets, a call whose array could be more things counts as having many too.")
    ] = 4
    packed_arguments: Annotated[
        int, _cuts("Below many targets, or for a value, a wrapper's helpers see only the arrays of a longer `args`.")
    ] = 3
    distant_calls: Annotated[
        int, _cuts("This far past `value_calls`, a call gives only what it is seen to return for any arguments.")
    ] = 2
    caller_files: Annotated[int, _cuts("What a setter is given is not looked for in more files than this.")] = 16
    caller_depth: Annotated[int, _cuts("What a setter is given is not traced through more callers than this.")] = 4
    class_methods: Annotated[
        int, _cuts("Only a trace follows the methods of an installed class that has more than this.")
    ] = 300
    subclass_files: Annotated[
        int, _cuts("An installed class's overrides are not looked for, if more files of its package name it.")
    ] = 16
    loop_passes: Annotated[int, _cuts("A variable that still changes after this many passes is given up.")] = 10

    options: Annotated[int, _widens("Among more options, the objects that one method is bound to are joined.")] = 256
    exact_items: Annotated[int, _widens("The items of a longer list or tuple are joined, if they are alike.")] = 32
    built_items: Annotated[int, _widens("So are those of a longer list that `append`, `+` or `*` builds.")] = 4
    exact_keys: Annotated[
        int, _widens("In a larger dictionary, the numbers, strings and tuples of those are joined.")
    ] = 64
    forwarded_flags: Annotated[int, _widens("A `**kwargs` that grows past this many constants forgets them.")] = 4
    strings: Annotated[int, _widens("A value that could be more strings than this is any string.")] = 8
    text_length: Annotated[int, _widens("A longer string is any string.")] = 2000
    object_fields: Annotated[int, _widens("A larger object is passed without its flags and numbers.")] = 16
    surveyed_fields: Annotated[
        int, _widens("A constructor sees a field of a class with more only as the survey does, or as unknown.")
    ] = 8
    argument_options: Annotated[int, _widens("An argument that could be more things is passed in outline.")] = 3
    detailed_targets: Annotated[int, _widens("A call with more targets passes its arrays in outline.")] = 2
    value_calls: Annotated[int, _widens("Further below a constructor or a global, arguments are outlines.")] = 3
    importing_files: Annotated[int, _widens("A table that more files import is taken to be changed by one.")] = 6
    survey_nesting: Annotated[int, _widens("For the list of sites alone, a deeper argument is not passed on.")] = 2
    closure_nesting: Annotated[int, _widens("Closures that hold closures are brought up to date this deep.")] = 3
    shared_route: Annotated[
        int, _widens("Of a longer run of functions that only call the next, a file's later owners list just the end.")
    ] = 100
    guessed_classes: Annotated[int, _widens("An unresolved call is not guessed, if more classes could take it.")] = 6
    warm_up_calls: Annotated[int, _widens("A value that is set more calls away proves no `warm-up` premise.")] = 2
    local_tests: Annotated[int, _widens("A path forgets its earlier tests of local variables after this many.")] = 32
    symbol_length: Annotated[int, _widens("A longer expression over a kernel's state is not used in proofs.")] = 160
    condition_nodes: Annotated[int, _widens("With larger conditions, a function's tests prove nothing.")] = 400_000

    # Traces of programs.

    trace_steps: Annotated[int, _cuts("A program's trace stops after this many statements and calls.")] = 600_000
    trace_invented: Annotated[int, _cuts("The same, for a class whose callers are out of sight.")] = 100_000
    trace_entry: Annotated[
        int, _cuts("In a longer root or kernel, each function that could have a replay fault is traced alone.")
    ] = 6000
    trace_lead: Annotated[int, _cuts("The trace of one such function stops after this many steps.")] = 12_000
    trace_depth: Annotated[int, _cuts("A trace does not follow calls that are nested deeper than this.")] = 400
    trace_detour: Annotated[
        int, _cuts("Before a capture, a call that spends more steps than this on paths of unknown outcome is skipped.")
    ] = 30_000
    trace_turns: Annotated[int, _cuts("A trace leaves a loop whose state has not settled after this many turns.")] = 8
    trace_users: Annotated[
        int, _cuts("Calls are made up for an object that is made by using another, only down to this depth.")
    ] = 4

    unrolled_turns: Annotated[int, _widens("To a trace, a longer count or tensor has any number of items.")] = 128
    unrolled_steps: Annotated[int, _widens("After this many steps, a loop has any number of further turns.")] = 150_000
    unrolled_captures: Annotated[int, _widens("So has a counting loop that has made this many graphs.")] = 6
    alternatives: Annotated[
        int, _widens("A trace keeps more alternatives for one value without the tests that choose between them.")
    ] = 12


def consequences() -> dict[str, str]:
    """What happens past each budget, by its name."""
    return {field.name: field.type.__metadata__[0].description for field in msgspec.structs.fields(Limits)}


def widening() -> set[str]:
    """The budgets that only cost precision."""
    return {field.name for field in msgspec.structs.fields(Limits) if field.type.__metadata__[0].extra}


IN_FORCE: ContextVar[Limits] = ContextVar("limits", default=Limits())  # noqa: B039
"""For the operations on values, which are given no settings. Opening a session sets it."""


def tables() -> list[str]:
    """For the manual, in Markdown: the budgets that are reported, and those that only cost precision."""
    head, sizes = "| budget | size | past it |\n|---|---|---|\n", Limits()
    rows = {name: f"| `{name}` | {getattr(sizes, name):,} | {text} |\n" for name, text in consequences().items()}
    return [head + "".join(row for name, row in rows.items() if (name in widening()) == kind) for kind in (False, True)]


if __name__ == "__main__":
    print(*tables(), sep="\n")
