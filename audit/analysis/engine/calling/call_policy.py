"""Keeps the cost of finding out a value small.

A route must be followed whole. A constructor, or the code before a capture region, is only run to learn what the route
will be given, and in a large project it reaches nearly everything. So a call that is far from the value, or has many
targets, is left out where its annotations tell as much as running it would.
"""

from __future__ import annotations

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import join_all
from audit.analysis.domain.placement import is_gpu_array, leaves
from audit.analysis.domain.values import (
    DEVICE,
    FRESH,
    HOST,
    NOTHING,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Either,
    Function,
    Instance,
    Mapping,
    Object,
    Partial,
    Seq,
    Symbol,
    Unknown,
    Value,
    options,
    plain,
)
from audit.analysis.domain.wrappers import is_function
from audit.analysis.engine.calling import binding, construction, functions, likely_results, outlines
from audit.analysis.inference import aliases, classes, parameters
from audit.analysis.library.index import MODULE
from audit.analysis.program.modules import ClassDefinition
from audit.analysis.state.flow import temporary
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.names import is_installed
from audit.source import tree


def purpose_of_call(frame: Frame, callee: Function, arguments: Arguments) -> Purpose:
    if frame.wants_sites:
        return Purpose.MEGAMORPHIC if frame.scope.megamorphic or frame.policy.outlines_arguments else Purpose.SITES
    if frame.policy.follows_results:
        return Purpose.FAR_RESULT
    is_seeking = (
        frame.policy.seeks_regions and not frame.scope.for_value and _may_lead_to_region(frame, callee, arguments)
    )
    return Purpose.REGIONS if is_seeking else Purpose.VALUE


def is_of_huge_class(session: Session, callee: Function) -> bool:
    """A package's own kind of array or table. Each of its methods leads to all the others, in all its subclasses."""
    owner = callee.definition.owner
    if owner is None or not is_installed(owner.module.path):
        return False
    return session.memo.repeat(("huge", owner), _is_huge, session, owner)


def _is_huge(session: Session, owner: ClassDefinition) -> bool:
    lineage = classes.lineage(classes.class_of(session, owner))
    return sum(len(each.definition.methods) for each in lineage) > session.limits.class_methods


def _may_lead_to_region(frame: Frame, callee: Function, arguments: Arguments) -> bool:
    if callee.closure or any(is_function(each) for value in arguments.values() for each in options(plain(value))):
        return True
    surveyed = functions.summarise_generic(frame.session.survey, callee, Purpose.SITES, frame.scope.default_place)
    return surveyed is None or surveyed.touches_capture


def tells_more(frame: Frame, callee: Function, values: tuple[Value, ...]) -> bool:
    """Whether the call shows a hazard that running the callee on unknown arguments does not."""
    if callee.closure or frame.scope.may_default_to_gpu or frame.scope.observers is not NOTHING:
        return True
    pairs = zip(values, parameters.generic(frame.session, callee), strict=True)
    return any(value != declared and not outlines.covers(frame.session, declared, value) for value, declared in pairs)


def may_seek_regions_later(frame: Frame, callee: Function) -> bool:
    """One of many targets, unless it leaves a capture open or ends one, which its caller has to know at once."""
    if not frame.scope.megamorphic or not frame.state.path:
        return False
    surveyed = functions.summarise_generic(frame.session.survey, Function(callee.definition), Purpose.SITES)
    return surveyed is not None and surveyed.region is None and surveyed.yield_region is None


def is_late(frame: Frame, values: tuple[Value, ...]) -> bool:
    """Whether a call below one of many targets is put off until the routes are walked, where its runs are counted."""
    if frame.scope.megamorphic:
        return True
    is_building = any(type(each) is Instance and each.age == FRESH for each in values)
    return not is_building and any(_is_mixture(each, frame.session.limits.mixed_options) for each in values)


def _is_mixture(value: Value, most: int) -> bool:
    if type(value) is Either:
        # Settings are often many things too, but their results are needed, and they go round no cycle.
        is_mixed = len(value.options) > most and any(
            type(each) is Array and each.place != HOST for each in value.options
        )
        return is_mixed or any(_is_mixture(each, most) for each in value.options)
    if type(value) is Seq:
        return any(_is_mixture(each, most) for each in value.items or (value.rest,))
    return type(value) is Mapping and any(_is_mixture(each, most) for each in (value.rest, *value.entries.values()))


def is_surveyed_elsewhere(frame: Frame, callee: Function, values: tuple[Value, ...]) -> bool:
    """Another file's public function, of whose arguments the call says nothing. Only its value is still needed.

    Following these too would tie a large project's files into one cycle.
    """
    definition, session = callee.definition, frame.session
    if frame.policy.follows_results or definition.module is frame.module:
        return False
    if session.project.is_about_capture(definition.module.path):
        return False
    is_public = not callee.closure and not definition.is_private
    return is_public and values == parameters.generic(session, callee)


def value_depth_of_call(frame: Frame, callee: Function, arguments: Arguments) -> int:
    """An object's own methods, a wrapper and a kernel's state are all still the value that was asked for."""
    first = arguments.traced(0)
    is_own = type(first) is Instance and first.age == FRESH and not _is_new(arguments)
    is_near = is_own or callee.closure or any(type(each) is Symbol and each.owner for each in arguments.values())
    distant = frame.session.limits.value_calls + 1
    if frame.value_depth >= distant and frame.policy.passes_details:
        return min(frame.value_depth + 1, distant + frame.session.limits.distant_calls)
    if _is_inside_package(frame, callee) and not _is_handed_over(callee, arguments):
        return distant if frame.value_depth else max(distant - 1, 1)
    return distant if frame.scope.megamorphic else min(frame.value_depth + (not is_near), distant)


def far_depth_of_call(frame: Frame, callee: Function) -> int:
    """On the way to a far result, it counts files. Calls that give arrays would go round a framework's cycles."""
    if likely_results.is_number(frame.session, callee.definition) or _may_supply_number(frame, callee):
        return 0
    if frame.scope.megamorphic:
        return frame.session.limits.value_calls + 1
    return frame.value_depth + (callee.definition.module is not frame.module)


def _may_supply_number(frame: Frame, callee: Function) -> bool:
    """A factory, from whose object a far function may take the number that it declares, perhaps through a global."""
    session, caller = frame.session, frame.definition
    if frame.value_depth or not likely_results.is_object(session, callee.definition):
        return False
    return caller is None or likely_results.is_number(session, caller) or likely_results.is_object(session, caller)


def _is_inside_package(frame: Frame, callee: Function) -> bool:
    """Of an installed package's own calls, only constructors are followed far: they make what a route will call."""
    return is_installed(frame.module.path) and callee.definition.short_name != "__init__"


def _is_handed_over(callee: Function, arguments: Arguments) -> bool:
    """An object that is being built, or a layer. No index says what an installed helper stores in it."""
    given = arguments.values()[callee.definition.node.kind == "method" :]
    return any(type(each) is Instance and (each.age == FRESH or classes.defines(each.cls, "forward")) for each in given)


def _is_new(arguments: Arguments) -> bool:
    receiver = arguments.node(0)
    return receiver is not None and receiver == temporary(receiver, construction.NEW)


def is_needless(frame: Frame, callee: Function, arguments: Arguments, node: tree.Spanned, purpose: Purpose) -> bool:
    """Whether a call that is made only for a value can add nothing to it."""
    is_told = purpose is Purpose.FAR_RESULT and not likely_results.may_be_array(frame.session, callee.definition)
    if is_told and likely_results.is_object(frame.session, callee.definition):
        has_arrays = likely_results.has_undeclared_arrays(
            frame.session, callee, binding.as_given(frame, callee, arguments)
        )
        is_told = not has_arrays and not _may_supply_number(frame, callee)
    is_dropped = purpose in (Purpose.VALUE, Purpose.FAR_RESULT) and node is frame.discarded
    return (is_told or is_dropped) and not _may_change_something(callee, arguments)


def _may_change_something(callee: Function, arguments: Arguments) -> bool:
    """Whether a call whose result is dropped can matter to a value."""
    if callee.closure or callee.definition.node.global_writes:
        return True
    if is_installed(callee.definition.module.path) and _is_handed_over(callee, arguments):
        return True
    return any(_is_open(each) for value in arguments.values() for each in (value, *options(plain(value))))


def _is_open(value: Value) -> bool:
    if type(value) is Instance:
        return value.age == FRESH
    if type(value) is Symbol:
        return bool(value.owner)
    return value.kind != "tuple" if type(value) is Seq else type(value) in (Mapping, Class) or is_function(value)


def may_run_distant(frame: Frame, callee: Function, arguments: Arguments, node: tree.Spanned) -> bool:
    """One whose result is dropped matters only for what it fills. What it stores in attributes is found on demand."""
    if not frame.policy.passes_details:
        return False
    if node is not frame.discarded:
        return not _is_inside_package(frame, callee)
    first = arguments.traced(0)
    is_building = type(first) is Instance and first.age == FRESH and not frame.scope.megamorphic
    return is_building or any(
        type(written) is tree.Name and aliases.is_container(value)
        for value, written in arguments.written()
        if not frame.scope.megamorphic
    )


def is_distant_delegation(frame: Frame, callee: Function, arguments: Arguments) -> bool:
    """Far from the value, a wrapper of an interface calls the same method of all its many implementations.

    The other wrappers are among those, so running them would make one cycle, to be worked out anew from each way in.
    """
    if not frame.scope.megamorphic or frame.value_depth <= frame.session.limits.value_calls or frame.definition is None:
        return False
    first = arguments.traced(0)
    is_building = type(first) is Instance and first.age == FRESH
    return frame.definition.short_name == callee.definition.short_name and not is_building


def is_distant(frame: Frame) -> bool:
    return frame.value_depth > frame.session.limits.value_calls and not frame.wants_sites


def is_out_of_reach(frame: Frame) -> bool:
    """Without an end, the run for one value would go through a whole framework, and round its cycles."""
    limits = frame.session.limits
    return frame.value_depth > limits.value_calls + limits.distant_calls and not frame.wants_sites


def may_make_object(frame: Frame, callee: Function, arguments: Arguments, node: tree.Spanned) -> bool:
    """A factory, or a call that could put an array in an object where no declaration expects one.

    These are run however far off they are, since an object's fields can't be marked as cut.
    """
    session = frame.session
    if not frame.policy.passes_details:
        return False
    is_used = node is not frame.discarded
    if is_used and likely_results.is_object(session, callee.definition):
        return True
    is_building = any(type(each) is Instance and each.age == FRESH for each in arguments.values())
    is_open = is_used and Unknown in map(type, leaves(functions.declared_result(session, callee.definition)))
    if not is_building and (not is_open or likely_results.is_call_of_layer(session, callee.definition)):
        return False
    pairs = zip(binding.as_given(frame, callee, arguments), parameters.generic(session, callee), strict=True)
    return any(
        any(_has_array(session, each) for each in leaves(value)) and not outlines.covers(session, expected, value)
        for value, expected in pairs
    )


def _has_array(session: Session, value: Value) -> bool:
    if type(value) is Instance:
        return outlines.holds_unusual_array(session, value)
    is_hosts_tensor = type(value) is Array and (value.library, value.place) == ("torch", HOST)
    return is_gpu_array(value) or is_hosts_tensor or origins.is_cut(value)


def is_told_by_annotations(frame: Frame, callee: Function, values: tuple[Value, ...], node: tree.Spanned) -> bool:
    """Whether a distant call need not be run: it declares its result, and is given nothing that could change that."""
    session = frame.session
    if node is frame.discarded or (values and type(values[0]) is Instance and values[0].age == FRESH):
        return False
    result = functions.declared_result(session, callee.definition)
    if any(type(each) in (Unknown, Class) or each == Object(MODULE) for each in leaves(result)):
        return False
    return not likely_results.has_undeclared_arrays(session, callee, values)


def may_skip_constructor(frame: Frame, cls: Class, arguments: Arguments) -> bool:
    """Whether an instance that is built from unknown arguments will do. Its fields are then found on demand."""
    session = frame.session
    if frame.wants_sites or (frame.value_depth < session.limits.value_calls and not frame.scope.megamorphic):
        return False
    if not frame.policy.passes_details:
        return True
    if frame.scope.default_place in (DEVICE, UNPLACED):
        return False
    constructor = classes.member(session, cls, "__init__")
    if type(constructor) is not Function:
        return all(outlines.covers(session, NOTHING, each) for each in arguments.values())
    values, _ = binding.bind(frame, constructor, arguments.after(UNKNOWN, None), Purpose.VALUE, in_outline=True)
    return values[1:] == parameters.generic(session, constructor)[1:]


def builds_graphs_under_capture(frame: Frame, cls: Class) -> bool:
    """A framework's way to capture again leads through all its setting up. That is followed as one of many targets."""
    session = frame.session
    if not frame.wants_sites or frame.scope.megamorphic or not construction.is_costly(session, cls):
        return False
    constructor = classes.member(session, cls, "__init__")
    if type(constructor) is not Function:
        return False
    surveyed = functions.summarise_generic(session.survey, Function(constructor.definition), Purpose.SITES)
    return surveyed is not None and surveyed.touches_capture


def result_of_many(frame: Frame, callees: Either) -> Value | None:
    """For the survey: what their annotations say, where there are too many callees to run for a value."""
    is_wanted = frame.wants_sites or frame.policy.passes_details or frame.policy.follows_results
    if is_wanted or len(callees.options) <= frame.session.limits.call_targets:
        return None
    return join_all([_declared_result(frame, each) for each in callees.options])


def _declared_result(frame: Frame, callee: Value) -> Value:
    while type(callee) is Partial:
        callee = callee.function
    if type(callee) is Class:
        return Instance(callee, True)
    return functions.declared_result(frame.session, callee.definition) if type(callee) is Function else UNKNOWN
