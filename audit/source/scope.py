"""What lowering notes about the names of one function, class or module."""

from __future__ import annotations

from dataclasses import dataclass, field

from audit.source import tree


@dataclass
class Scope:
    name: str
    kind: str
    """`module`, `class`, or the kind of function."""
    in_function: bool = False
    owner: int = -1
    class_name: str = ""
    receiver: str = ""
    used: set[str] = field(default_factory=set)
    bound: set[str] = field(default_factory=set)
    changed: list[str] = field(default_factory=list)
    """Every binding and in-place change, in order, so that a loop can ask what its body added."""
    rebound: set[str] = field(default_factory=set)
    outer: set[str] = field(default_factory=set)
    """Declared `global` or `nonlocal`."""
    changed_by_children: set[str] = field(default_factory=set)
    fields: set[str] = field(default_factory=set)
    uses: dict[str, list[str]] = field(default_factory=dict)
    """For each parameter that still holds its argument, how it was used."""
    all_uses: dict[str, list[str]] = field(default_factory=dict)
    """The same lists, for every parameter."""
    yields: bool = False

    def qualify(self, name: str) -> str:
        return name if self.kind == "module" else f"{self.name}.{name}"

    def mangle(self, name: str) -> str:
        """What Python makes of a class's private `__name`."""
        is_private = name.startswith("__") and self.class_name and not name.endswith("__")
        return f"_{self.class_name.lstrip('_')}{name}" if is_private else name

    def bind(self, name: str) -> None:
        (self.rebound if name in self.bound else self.bound).add(name)
        self.changed.append(name)
        self.uses.pop(name, None)

    def store(self, target: tree.Expr) -> None:
        if type(target) is tree.Name:
            self.bind(target.id)
        elif type(target) is tree.Display:
            for item in target.items:
                self.store(item)
        elif type(target) is tree.Starred:
            self.store(target.value)
        else:
            self.change(target)

    def change(self, target: tree.Expr) -> None:
        """Note an in-place change to what `target` names."""
        attribute, target = "", tree.as_subscript(target)
        while type(target) is tree.Attribute or type(target) is tree.Subscript:
            attribute = target.name if type(target) is tree.Attribute else ""
            target = tree.as_subscript(target.value)
        if type(target) is tree.Name:
            self.changed.append(target.id)
            if attribute and target.id == self.receiver:
                self.fields.add(attribute)

    def note_use(self, value: tree.Expr, use: str) -> None:
        if type(value) is tree.Name and (uses := self.uses.get(value.id)) is not None and use not in uses:
            uses.append(use)

    def changed_since(self, mark: int) -> list[str]:
        return sorted(set(self.changed[mark:]))

    def locals(self) -> set[str]:
        return self.bound - self.outer

    def outside_changes(self) -> set[str]:
        return self.changed_by_children.union(self.changed) - self.locals()
