"""Decides what `receiver.name(...)` calls."""

from __future__ import annotations

from msgspec.structs import replace

from audit.analysis.domain import origins
from audit.analysis.domain.arguments import Arguments
from audit.analysis.domain.lattice import (
    cases,
    gated,
    is_hazard,
    join,
    join_all,
    keep,
    known,
    many,
    mapping,
    relabel,
    stored,
)
from audit.analysis.domain.placement import arrays_in, is_gpu_array, leaves
from audit.analysis.domain.values import (
    ARRAY_TYPES,
    GUESSED,
    HOST,
    HOST_OBJECT,
    NAMED_HOST,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    Const,
    Device,
    DType,
    Either,
    External,
    Function,
    Gated,
    Host,
    Instance,
    Mapping,
    Method,
    Object,
    Origin,
    Partial,
    Seq,
    SliceValue,
    Suspended,
    Unknown,
    Value,
    Wrapped,
    has_hint,
    options,
    plain,
)
from audit.analysis.domain.wrappers import CaptureContext, Composite, ExitStack, Hooked, Transformed, is_function
from audit.analysis.engine.calling import (
    binding,
    calls,
    configured_calls,
    construction,
    decorated,
    forks,
    functions,
    library_calls,
    transforms,
    unknown_calls,
)
from audit.analysis.engine.capture import gate, verdicts
from audit.analysis.engine.lookup import attributes, class_making, default_device, instances, patches
from audit.analysis.engine.syntax import assignment, containers, special_methods, strings, with_blocks
from audit.analysis.inference import classes, derivation, guessing, receiver_guessing, subclasses, usage
from audit.analysis.library.index import MODULE, is_standard
from audit.analysis.program.modules import Definition
from audit.analysis.state.frame import Frame
from audit.analysis.state.policy import Purpose
from audit.analysis.state.session import Session
from audit.source import tree
from audit.source.mentions import METHOD

_CUSTOM_OPERATOR = "torch.library.CustomOpDef"
_NO_METHODS: tuple[Definition, ...] = ()
_ADDS = ("add", "append", "insert")
# On an unknown receiver these are a built-in container's or a string's, and call nothing.
_PLAIN_METHODS = frozenset(
    {"append", "extend", "insert", "items", "keys", "values", "get", "pop", "setdefault", "copy", "index", "count"}
    | {"startswith", "endswith", "lower", "upper", "strip", "split", "join", "replace", "bit_length"}
)


def call_method(frame: Frame, traced: Value, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    receiver = plain(traced)
    if type(traced) is Gated and gate.answers_for_itself(frame, traced, name):
        return UNKNOWN
    if frame.policy.lists_stores and frame.session.index.is_word("fills_argument", name):
        assignment.note_store(frame, arguments.get(1, "namespace") or NONE, "", UNKNOWN)
    if verdicts.is_made_by(receiver, name, arguments.receiver):
        return verdicts.make(name, arguments)
    if (
        not frame.policy.follows_overrides
        and type(receiver) in (Instance, Unknown)
        and _may_capture_its_argument(frame, receiver, name, arguments)
    ):
        frame.summary.begins = frame.summary.touches_capture = True
    if type(receiver) is Either:
        objects = sum(type(each) is Instance for each in receiver.options)
        if not frame.wants_sites and objects > frame.session.limits.call_targets:
            return calls.call(frame, attributes.attribute(frame, traced, name, node), arguments, node, name)
        return forks.for_each_option(
            frame,
            having(frame, _for_operands(frame, receiver, arguments), name),
            lambda each: call_method(frame, relabel(traced, each), name, arguments, node),
            mixes=frame.session.index.is_word("moves", name) and _may_move_from_host(frame, arguments),
        )
    if type(receiver) is Unknown or (type(receiver) is Array and receiver.place == GUESSED):
        receiver = _guess_receiver(frame, receiver, name, arguments)
        if type(receiver) is Unknown:
            added = _added(frame, name, arguments, node)
            assignment.note_change(frame, arguments.receiver if name in tree.MUTATORS else None, added)
            if name in tree.MUTATORS and any(map(is_hazard, arguments.values())):
                _fill_unknown(frame, receiver, arguments.receiver, added, node)
            if _only_layers_have(frame, name):
                return _call_object_method(frame, Object(MODULE), name, arguments, node)
            if name in _PLAIN_METHODS and not any(each.short_name == name for each in frame.edges):
                return NAMED_HOST if has_hint(receiver, "host") else _of_plain_method(receiver, name)
            may_guess = (
                frame.policy.follows_overrides and frame.wants_sites and not frame.edges
            ) or frame.policy.lists_stores
            likely = receiver_guessing.likely(frame.session, frame.module, name) if may_guess else []
            return join(
                unknown_calls.unresolved(frame, receiver, name, arguments, node),
                _call_on_each(frame, likely, name, arguments, node),
            )
    if type(receiver) is Transformed:
        return transforms.call_method(frame, receiver, name, arguments, node)
    if type(receiver) in (Hooked, Composite) and isinstance(receiver, Wrapped):
        if name in ("forward", "__call__"):
            return calls.call(frame, receiver, arguments, node)
        result = call_method(frame, receiver.inner, name, arguments, node)
        if type(receiver) is Hooked and name in frame.session.index.with_role("optimiser-step"):
            decorated.call_hooks(frame, receiver.hooks, receiver.inner, arguments, UNKNOWN, node)
        return receiver if result == receiver.inner else result
    if is_function(receiver) and (row := frame.session.index.member(_CUSTOM_OPERATOR, name)) is not None:
        return library_calls.apply(frame, *row, arguments.after(receiver, None), node)
    if type(receiver) is Suspended:
        return functions.resume(frame, receiver, node)
    if type(receiver) is Array:
        call_overrides(frame, receiver, name, arguments, node)
        if receiver.library == "torch" and not _tensors_have(frame.session, name):
            return unknown_calls.unresolved(frame, receiver, name, arguments, node)
        return library_calls.call_array_method(frame, receiver, name, arguments, node)
    if type(receiver) is Object:
        return _call_object_method(frame, receiver, name, arguments, node)
    if type(receiver) is Seq and name not in receiver.names:
        if name == "forward":
            return calls.call(frame, receiver, arguments, node)
        member = frame.session.index.member(MODULE, name) if receiver.kind in ("sequential", "module-list") else None
        if member is not None and member[1].role not in ("", "register-module"):
            return library_calls.apply(frame, *member, arguments.after(receiver, arguments.receiver), node)
        return containers.call_sequence_method(frame, receiver, name, arguments, node)
    if type(receiver) is Mapping:
        result = containers.call_mapping_method(frame, receiver, name, arguments, node)
        return gated(result, traced.path) if type(traced) is Gated and name == "values" else result
    if strings.is_string(receiver):
        return strings.call_method(frame, receiver, name, arguments, node)
    if type(receiver) in (Const, Host, DType, Device):
        return HOST_OBJECT
    if type(receiver) is ExitStack or type(receiver) is CaptureContext:
        return with_blocks.call_context_method(frame, receiver, name, arguments, node)
    if type(receiver) is Instance and name == "_replace" and classes.inherits(receiver.cls, "NamedTuple"):
        return construction.replaced(receiver, arguments)
    if type(receiver) is Instance and name == "_asdict" and classes.inherits(receiver.cls, "NamedTuple"):
        return construction.as_dictionary(frame, receiver, node)
    if type(receiver) is Instance and (meant := _mistaken_for(frame, receiver, name)) is not None:
        return call_method(frame, meant, name, arguments, node)
    callee_node = node.callee if type(node) is tree.Call and type(node.callee) is tree.Attribute else node
    callee = attributes.attribute(frame, traced, name, callee_node)
    if (
        frame.policy.follows_overrides
        and type(receiver) is Instance
        and not receiver.exact
        and (classes.is_abstract(callee) or classes.is_protocol(receiver.cls))
    ):
        if frame.edges and (configured := configured_calls.stand_in(frame, name, arguments, node)) is not None:
            return configured
        is_protocol = frame.wants_sites and classes.inherits(receiver.cls, "Protocol")
        if is_protocol and (conforming := receiver_guessing.having(frame.session, name)):
            _call_on_each(frame, conforming, name, arguments, node)
        else:
            frame.unresolved(node)
    if type(receiver) is Instance and _stands_for_a_tensor(frame, receiver, name, callee):
        return call_method(frame, Array("torch", UNPLACED), name, arguments, node)
    if not _is_bound_to(callee, receiver) and type(callee_node) is tree.Attribute:
        arguments.receiver, written = callee_node, arguments.receiver
        result = calls.call(frame, callee, arguments, node, name)
        arguments.receiver = written
        return result
    return calls.call(frame, callee, arguments, node, name)


def _added(frame: Frame, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    """What a receiver of unknown type holds after the call, at least."""
    if name == "update" and arguments.receiver and assignment.namespace_of(arguments.receiver):
        return containers.merged(frame, mapping({}, STR, UNKNOWN), arguments, node)
    return many("list", stored(plain(arguments.positional[-1]))) if name in _ADDS and arguments.positional else UNKNOWN


def _fill_unknown(
    frame: Frame, container: Unknown, written: tree.Expr | None, added: Value, node: tree.Spanned
) -> None:
    """A caller may know it as a list, under another name."""
    if origins.is_cut(container):
        frame.limit(node, container.source)
    elif (
        frame.policy.passes_details and written is not None and type(written) is not tree.Attribute and arrays_in(added)
    ):
        assignment.update(frame, written, join(container, added))


def _mistaken_for(frame: Frame, receiver: Instance, name: str) -> Value | None:
    """An object that lacks the method never gets here, so what does is the tensor or container that has it."""
    session = frame.session
    if not frame.policy.follows_unknown_calls or not frame.wants_sites or name.startswith("_") or frame.edges:
        return None
    is_plain, is_of_tensor = name in _PLAIN_METHODS, session.index.arrays_have("torch", name)
    if not (is_plain or is_of_tensor) or not instances.lacks_method(session, receiver, name):
        return None
    return UNKNOWN if is_plain else Array("torch", UNPLACED)


def _stands_for_a_tensor(frame: Frame, receiver: Instance, name: str, found: Value) -> bool:
    """Its `__getattr__` gives something unknown for a name that only tensors have."""
    if type(found) is not Unknown or origins.is_cut(found) or not classes.defines(receiver.cls, "__getattr__"):
        return False
    is_of_tensor = frame.session.index.arrays_have("torch", name) and name not in _PLAIN_METHODS
    is_layer = classes.is_module(frame.session, receiver.cls)
    return is_of_tensor and not is_layer and not frame.session.index.is_word("everyday_method", name)


def _only_layers_have(frame: Frame, name: str) -> bool:
    member = frame.session.index.member(MODULE, name)
    return member is not None and member[1].role in ("register-hook", "backward-hook", "submodules", "children")


def _for_operands(frame: Frame, receiver: Either, arguments: Arguments) -> Either:
    """For the survey. A variable that names one of the array libraries is not PyTorch where no operand is a tensor."""
    torch = External("torch")
    if frame.policy.presumes_gpu or receiver.conditions or torch not in receiver.options:
        return receiver
    libraries = {array.library for value in arguments.positional for array in arrays_in(value)}
    others = tuple([each for each in receiver.options if each != torch])
    return replace(receiver, options=others) if libraries and "torch" not in libraries else receiver


def having(frame: Frame, receiver: Either, name: str) -> Either:
    """Without the options that would raise AttributeError, if there are others."""
    if not frame.policy.follows_unknown_calls or not frame.wants_sites:
        return receiver
    pairs = [(each, when) for each, when in cases(receiver) if not _lacks(frame, each, name)]
    if len(pairs) == len(receiver.options) or all(each == NONE for each, _ in pairs):
        return receiver
    conditions = tuple([when for _, when in pairs]) if receiver.conditions else ()
    return replace(receiver, options=tuple([each for each, _ in pairs]), conditions=conditions)


def _lacks(frame: Frame, value: Value, name: str) -> bool:
    if type(value) is Array:
        return value.library == "torch" and value.place != GUESSED and not _tensors_have(frame.session, name)
    if type(value) is Instance:
        is_layer = name == "__call__" and not instances.lacks_method(frame.session, value, "forward")
        return not is_layer and instances.lacks_method(frame.session, value, name)
    return type(value) in (Function, Partial, SliceValue) and not name.startswith("__")


def _of_plain_method(receiver: Unknown, name: str) -> Value:
    if name in ("get", "pop", "setdefault"):
        return origins.entry(UNKNOWN, receiver)
    return origins.strongest(receiver) if name == "copy" or receiver.origin is Origin.CUT else UNKNOWN


def _may_capture_its_argument(frame: Frame, receiver: Value, name: str, arguments: Arguments) -> bool:
    """The survey does not look for overrides, but one of them may capture the function that it is given, or
    capture under the caller's default device.
    """
    has_function = any(type(each) is Function or type(each) is Partial for each in arguments.values())
    if not frame.wants_sites or not (has_function or frame.scope.may_default_to_gpu):
        return False
    base, session = receiver.cls if type(receiver) is Instance else None, frame.session
    if base is not None and session.memo.repeat(("keeps", base, name), _keeps_for_capture, session, base, name):
        return True
    if type(receiver) is Instance and receiver.exact:
        return False
    capturers = session.memo.ask(("capturers", base, name), _NO_METHODS, _capturing_overrides, session, base, name)
    return any(binding.fits(each, arguments.after(UNKNOWN, None)) for each in capturers)


def _keeps_for_capture(survey: Session, cls: Class, name: str) -> bool:
    """Whether the method stores an argument, in an object of a file that could capture it later."""
    owner = classes.definer(cls, name)
    if owner is None or not any(
        survey.project.is_about_capture(each.definition.module.path) for each in classes.lineage(cls)
    ):
        return False
    methods = [each for each in owner.definition.methods if each.short_name == name]
    return any(usage.stores_parameter(each, field) for each in methods for field in each.node.field_writes)


def _capturing_overrides(survey: Session, base: Class | None, name: str) -> tuple[Definition, ...]:
    """Without a base, those of any class."""
    paths = survey.project.defining_near_capture(name, base.definition.short_name if base else "")
    owners = [each for module in filter(None, map(survey.project.module, paths)) for each in module.classes]
    if base is not None and not classes.is_protocol(base):
        owners = [each for each in owners if subclasses.is_heir(classes.class_of(survey, each), base)]
    methods = [each for owner in owners for each in owner.methods if each.short_name == name]
    summaries = [functions.summarise_generic(survey, Function(each), Purpose.SITES) for each in methods]
    return tuple(
        [each for each, summary in zip(methods, summaries, strict=True) if not summary or summary.touches_capture]
    )


def _call_on_each(frame: Frame, guesses: list[Class], name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    """A guess adds the sites that it reaches, and rules nothing out."""
    results, receiver, raised = [], arguments.receiver, frame.exits.raised
    for cls in guesses:
        state = frame.state.copy()
        arguments.receiver = None
        with frame.scoped(polymorphic=True, guessing=True):
            results.append(call_method(frame, Instance(cls, True), name, arguments, node))
        frame.restore(state)
    arguments.receiver, frame.exits.raised = receiver, raised
    return join_all([each for result in results for each in options(plain(result)) if type(each) is Array])


def _tensors_have(session: Session, name: str) -> bool:
    return name.startswith("_") or session.index.arrays_have("torch", name)


def _is_bound_to(callee: Value, receiver: Value) -> bool:
    """Whether the expression before the dot is the callee's first argument, rather than the holder of a callable."""
    return type(receiver) is not Class and any(
        type(each) is Method or (type(each) is Partial and len(each.positional) == 1 and not each.keywords)
        for each in options(plain(callee))
    )


def _is_tensor_method(frame: Frame, receiver: Unknown, name: str, arguments: Arguments) -> bool:
    """An argument may be a tensor, so a method that tensors have and the project's classes lack is a tensor's.

    So is one that is named as working in place or is given a tensor, whatever has it.
    """
    is_handed = receiver.origin in (Origin.ARGUMENT, Origin.ARGUMENT_ELEMENT)
    is_shown = frame.policy.presumes_gpu and (
        name.endswith("_") or any(is_gpu_array(each) for value in arguments.values() for each in leaves(value))
    )
    if not (is_handed or (is_shown and not receiver.source)) or name.startswith("_"):
        return False
    if (name in _PLAIN_METHODS and not is_shown) or frame.session.index.is_word("everyday_method", name):
        return False
    return _tensors_have(frame.session, name) and not frame.session.project.mentioning(METHOD + name)


def _guess_receiver(frame: Frame, receiver: Value, name: str, arguments: Arguments) -> Value:
    guess = guessing.from_call(frame.session, frame.module, receiver, name, arguments)
    if guess is None and type(receiver) is Unknown and _is_tensor_method(frame, receiver, name, arguments):
        guess = guessing.as_array(receiver, "torch", GUESSED)
    if type(receiver) is Array:
        if type(guess) is Array:
            return Array(guess.library, guess.place, receiver.dtype, receiver.rank, cut=receiver.cut)
        listed = frame.session.index.member(ARRAY_TYPES[receiver.library], name)
        return receiver if listed and name != "get" else guess or UNKNOWN
    is_sure = type(guess) is Array and frame.session.index.array_library(frame.session.index.hints.get(name, ""))
    if (
        is_sure
        and guess is not None
        and type(arguments.receiver) is tree.Name
        and not frame.session.index.is_word("of_any_holder", name)
    ):
        assignment.narrow(frame, arguments.receiver, guess)
    return guess or receiver


def _may_move_from_host(frame: Frame, arguments: Arguments) -> bool:
    """A tensor is where the one that moves to it is, if it is computed from that, or may be on the host too."""
    targets, variables = arrays_in(arguments.at(0)), map(tree.dotted, (arguments.node(0), arguments.receiver))
    is_in_step = any(each.place == HOST for each in targets) or (
        bool(targets) and frame.definition is not None and derivation.is_computed_from(frame.definition, *variables)
    )
    return (frame.policy.presumes_gpu and not is_in_step) or default_device.place(frame) == default_device.EITHER


def call_overrides(frame: Frame, receiver: Object | Array, name: str, arguments: Arguments, node: tree.Spanned) -> None:
    """The project's subclasses of a library's type, and its patches on that type."""
    if not frame.policy.follows_writes or not frame.wants_sites:
        return
    # A replacement nearly always calls other objects of the same type, so it is put off as one of many targets is.
    with frame.scoped(megamorphic=True):
        kind = receiver.type if isinstance(receiver, Object) else ARRAY_TYPES[receiver.library]
        if (patch := patches.of_library(frame.session, kind, name)) is not NOTHING:
            passed = arguments.after(receiver, None)
            passed = passed if isinstance(receiver, Object) else _roughly(passed)
            unknown_calls.call_aside(frame, patch, passed, node)
        if isinstance(receiver, Object) and name == "forward":
            own = patches.of_library_value(frame.session, receiver, name)
            unknown_calls.call_aside(frame, own, arguments, node)
            for cls in patches.later_classes(frame.session, receiver):
                unknown_calls.call_aside(frame, Instance(cls, True), arguments, node)
        if isinstance(receiver, Object) and receiver.is_declared and not is_standard(kind):
            index = frame.session.index
            bases = dict.fromkeys([kind, *index.subtypes(kind)])
            heirs = [each for base in bases for each in subclasses.descendants(frame.session, External(base))]
            _call_on_each(frame, [each for each in heirs if name in each.definition.bindings], name, arguments, node)
            for hook in (each for each in index.words("template_method") if index.is_word(f"reaches_{each}", name)):
                for heir in heirs:
                    special_methods.call_aside(frame, Instance(heir, True), (hook,), node)


def _roughly(arguments: Arguments) -> Arguments:
    """A patch on a tensor's method is called from everywhere. All that may be on a GPU is given as one tensor."""

    def rough(value: Value) -> Value:
        arrays = [each for each in options(plain(value)) if type(each) is Array and is_gpu_array(each)]
        if not arrays or any(each.library != "torch" for each in arrays):
            return value
        is_mask, is_scalar = any(each.dtype == "bool" for each in arrays), any(each.rank == 0 for each in arrays)
        tensor = Array(
            "torch", UNPLACED, "bool" * is_mask, 0 if is_scalar else None, cut=max(each.cut for each in arrays)
        )
        return join_all([tensor, *(each for each in options(plain(value)) if each not in arrays)])

    keywords = {name: rough(each) for name, each in arguments.keywords.items()}
    return replace(arguments, positional=list(map(rough, arguments.positional)), keywords=keywords)


def _allocated(frame: Frame, cls: Value) -> Value:
    if type(cls) is not Class:
        return UNKNOWN
    if classes.is_metaclass(cls) and (frame.policy.lists_stores or frame.policy.follows_overrides):
        return known(join_all(subclasses.made_by(frame.session, cls)))
    return Instance(cls, True)


def _call_object_method(frame: Frame, receiver: Object, name: str, arguments: Arguments, node: tree.Spanned) -> Value:
    index = frame.session.index
    with_receiver = arguments.after(receiver, arguments.receiver)
    if name == "__new__":
        class_making.note_new_class(frame, arguments)
        return keep(arguments.at(0), lambda each: _allocated(frame, each))
    call_overrides(frame, receiver, name, arguments, node)
    if (member := index.member(receiver.type, name)) is not None:
        result = library_calls.apply(frame, *member, with_receiver, node)
        is_new_state = type(result) is Object and result != receiver and MODULE in index.lineage(result.type)
        if is_new_state and arguments.receiver is not None:
            assignment.update(frame, arguments.receiver, result)
        return result
    if MODULE in index.lineage(receiver.type):
        if name == "forward":
            return calls.call(frame, receiver, arguments, node)
        return unknown_calls.unresolved(frame, receiver, name, arguments, node) if receiver.type == MODULE else UNKNOWN
    wildcard = next(filter(None, [index.rows.get(f"{each}.*") for each in index.lineage(receiver.type)]), None)
    if wildcard is not None:
        return library_calls.apply(frame, f"{receiver.type}.{name}", wildcard, with_receiver, node)
    if calls.is_known(frame.session, receiver.type):
        return HOST_OBJECT if receiver.type.startswith("numpy") else UNKNOWN
    return unknown_calls.unresolved(frame, receiver, name, arguments, node)
