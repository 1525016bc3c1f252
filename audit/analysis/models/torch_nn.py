"""PyTorch's layers: their containers, buffers and hooks."""

from __future__ import annotations

from audit.analysis.domain.arguments import Arguments, given
from audit.analysis.domain.lattice import (
    aged,
    join,
    join_all,
    keep,
    known,
    many,
    mapping,
    partial,
    sequence,
    stored,
    values_of,
    with_fields,
)
from audit.analysis.domain.placement import leaves
from audit.analysis.domain.values import (
    BACKWARD_HOOKS,
    HOOKS,
    HOST_OBJECT,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    UNPLACED,
    Array,
    Class,
    External,
    Instance,
    Mapping,
    Object,
    Unknown,
    Value,
    plain,
    string_of,
)
from audit.analysis.domain.wrappers import Composite, Hooked, wrap
from audit.analysis.engine.calling import decorated, library_calls, methods, unknown_calls
from audit.analysis.engine.capture import backward
from audit.analysis.engine.lookup import attributes, inherited_containers, submodules
from audit.analysis.engine.syntax import assignment, containers, iteration
from audit.analysis.inference import classes, declared_types
from audit.analysis.library.index import MODULE
from audit.analysis.state.frame import Frame
from audit.analysis.state.plugins import Role
from audit.catalogue import Row
from audit.source import tree


def _layers(kind: str) -> Role:
    def role(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
        first = arguments.get(0, "modules")
        if kind == "sequential" and type(first) is not Mapping:
            layers = [stored(plain(each)) for each in arguments.positional]
            return sequence(kind, layers) if arguments.more is None else many(kind, join_all([*layers, arguments.more]))
        if type(first) is Mapping:
            return many(kind, stored(values_of(first)))
        return many(kind, NOTHING if first is None else stored(iteration.element(frame, first, node)))

    return role


def _module_dict(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    first = arguments.get(0, "modules")
    if first is None or type(first) is Mapping:
        return first or mapping({}, STR)
    return containers.merged(frame, mapping({}), given(first), node)


def _get_submodule(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    layer, path = arguments.at(0), string_of(arguments.get(1, "target"))
    if path is None or not all(name.isidentifier() for name in path.split(".")):
        return submodules.descendants(frame, layer) if frame.policy.is_on_route else Object(MODULE)
    for name in path.split("."):
        layer = attributes.attribute(frame, layer, name, node)
    return layer


def _register(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    holder, receiver = arguments.at(0), arguments.node(0)
    name, value = string_of(arguments.get(1, "name")), arguments.get(2, "tensor") or arguments.at(2, "module")
    if row.role == "register-buffer":
        value = keep(value, submodules.moved_with_its_layer)
    if name and name.isidentifier() and receiver is not None:
        assignment.assign(frame, tree.Attribute(node.start, node.end, receiver, name), value)
    elif receiver is not None and type(holder) is Instance and inherited_containers.base_of(frame.session, holder.cls):
        items = inherited_containers.contents(frame, holder, node) or UNKNOWN
        assignment.assign(frame, inherited_containers.field_of(receiver), containers.with_item(items, UNKNOWN, value))
    else:
        assignment.set_any_field(frame, holder, receiver, value, node)
    return NONE


def _module(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    layer = library_calls.result_of(row, arguments) if "obj(" in row.returns else Object(api)
    parts = [
        aged(each)
        for value in arguments.values()
        for each in leaves(value)
        if submodules.runs_own_code(frame.session, each)
    ]
    return wrap(Composite, layer, parts=join_all(parts)) if parts else layer


def _submodules(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """The row's result says whether they come with names."""
    layer: Value = Object(MODULE)
    if frame.policy.is_on_route or frame.policy.lists_stores:
        find = submodules.descendants if row.role == "submodules" else submodules.children
        layer = find(frame, arguments.at(0))
    return many("iterator", sequence("tuple", [STR, known(layer)]) if "tuple" in row.returns else layer)


def _apply(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    if frame.wants_sites:
        layers = known(submodules.descendants(frame, arguments.at(0)))
        unknown_calls.call_aside(frame, arguments.at(1, "fn"), given(layers), node)
    return arguments.traced(0)


def _hook_everywhere(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    frame.store(External(MODULE), HOOKS, arguments.at(0, "hook"))
    return HOST_OBJECT


def _backward_hook(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    hook = arguments.at(1, "hook")
    frame.store(UNKNOWN, BACKWARD_HOOKS, hook)
    backward.during(frame, hook, backward.GRADIENT, node)
    return HOST_OBJECT


def _bucket_hook(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    passed = [arguments.at(1, "state"), Object("torch.distributed.GradBucket")]
    return _backward_hook(frame, api, row, given(UNKNOWN, partial(arguments.at(2, "hook"), passed, {})), node)


def _save_tensors(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """Only tensors and None can be saved."""
    if (context := arguments.node(0)) is not None and arguments.more is None:
        saved = [declared_types.refine(plain(each), Array("torch", UNPLACED)) for each in arguments.positional[1:]]
        target = tree.Attribute(node.start, node.end, context, "saved_tensors")
        assignment.assign(frame, target, sequence("tuple", saved))
    return NONE


def _as_subclass(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """The instance leads to the subclass's hooks, and the array to the tensor's own sites."""
    cls, tensor = arguments.at(1, "cls"), library_calls.result_of(row, arguments, "torch")
    if type(cls) is Class and any(classes.defines(cls, each) for each in frame.session.index.words("intercepts")):
        return join(Instance(cls, True), tensor)
    return tensor


def _differentiate(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    backward.start(frame, node)
    return library_calls.result_of(row, arguments)


def _step(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    """An optimiser's, which calls its closure and its hooks."""
    unknown_calls.call_back(frame, arguments, node)
    decorated.call_foreign_hooks(frame, arguments.at(0), node)
    return library_calls.result_of(row, arguments)


def _scaled_step(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    optimiser = keep(arguments.at(1, "optimizer"), lambda each: NOTHING if type(each) is Unknown else each)
    if optimiser is not NOTHING:
        methods.call_method(frame, optimiser, "step", given(), node)
    return library_calls.result_of(row, arguments)


def _parametrise(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    layer, part = arguments.at(0), aged(arguments.at(2, "parametrization"))
    frame.store(layer, HOOKS, partial(part, [backward.GRADIENT], {}))
    return layer


def _register_hook(frame: Frame, api: str, row: Row, arguments: Arguments, node: tree.Spanned) -> Value:
    module, hook, receiver = arguments.at(0), arguments.at(1, "hook"), arguments.node(0)
    # Where the function that builds a layer also captures it, the hook is followed in the layer itself.
    is_in_sight = type(frame.variables.sources.get(tree.dotted(receiver))) is tree.Call
    if not (is_in_sight and frame.session.project.is_about_capture(frame.module.path)):
        frame.store(module, HOOKS, hook)
    if receiver is not None and type(module) is Instance:
        hooks = join_all([module.fields.get(HOOKS, NOTHING), hook])
        assignment.update(frame, receiver, with_fields(module, {HOOKS: hooks}))
    elif receiver is not None and module != Object(MODULE):
        assignment.update(frame, receiver, wrap(Hooked, module, hooks=hook))
    return HOST_OBJECT


ROLES: dict[str, Role] = {
    "module": _module,
    "submodules": _submodules,
    "children": _submodules,
    "apply": _apply,
    "get-submodule": _get_submodule,
    "hook-everywhere": _hook_everywhere,
    "backward-hook": _backward_hook,
    "bucket-hook": _bucket_hook,
    "saves-tensors": _save_tensors,
    "as-subclass": _as_subclass,
    "differentiate": _differentiate,
    "optimiser-step": _step,
    "scaled-step": _scaled_step,
    "parametrise": _parametrise,
    "sequential": _layers("sequential"),
    "module-list": _layers("module-list"),
    "module-dict": _module_dict,
    "register-buffer": _register,
    "register-module": _register,
    "register-hook": _register_hook,
}
