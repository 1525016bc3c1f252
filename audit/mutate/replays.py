"""Plants in each root and kernel the replay faults that need no replay in sight."""

from __future__ import annotations

from audit.mutate.mutant import Attempts, Mutant, Skipped, Subject
from audit.mutate.plants import leaves_capture, spot_in

_PREAMBLES = {
    "torch": "import torch; y = torch.ones(4, device='cuda'); stream = torch.cuda.current_stream()",
    "cupy": "import cupy; y = cupy.ones(4); stream = cupy.cuda.get_current_stream()",
}
_FORKS = {
    "torch": "side = torch.cuda.Stream(); side.wait_stream(stream)\n    with torch.cuda.stream(side): y += 1",
    "cupy": "side = cupy.cuda.Stream(); side.wait_event(stream.record())\n    with side: y += 1",
}
_QUERIES = {"torch": "torch.cuda.is_current_stream_capturing()", "cupy": "stream.is_capturing()"}
_FAULTS = {
    "plant-clock": ("frozen-value", "import time; return y * time.time()"),
    "plant-generator": ("frozen-value", "import random; return y * random.random()"),
    "plant-fork": ("stream-escape", "{fork}"),
    "plant-skip": ("skipped-work", "if not {query}: y = y * 2\n    return y + 1"),
}


def plant_replay_faults(subject: Subject) -> Attempts:
    """Each fault is in a function of its own, so one edit and one analysis serve them all."""
    for owner in subject.review.facts.owners:
        can_run = owner.entry_points and owner.promise and not owner.promise.always_declines
        if not (owner.kind == "root" or (owner.kind == "kernel" and can_run)):
            continue
        spot = spot_in(subject, owner)
        if spot is None or leaves_capture(subject, owner, spot):
            yield from (Skipped(mutation, owner.name, "it has no captured body to plant in") for mutation in _FAULTS)
            continue
        source, _, plant = spot
        library = "cupy" if "cupy" in source.text and "torch" not in source.text else "torch"
        names = {mutation: spot.helper(mutation.removeprefix("plant-")) for mutation in _FAULTS}
        functions = [
            f"def {names[mutation]}():\n    {_PREAMBLES[library]}\n    "
            + body.format(fork=_FORKS[library], query=_QUERIES[library])
            for mutation, (_, body) in _FAULTS.items()
        ]
        edits = plant("; ".join(f"{name}()" for name in names.values())), source.extend_module("\n".join(functions))
        for mutation, (rule, _) in _FAULTS.items():
            yield Mutant(
                mutation, owner.name, rule, f"{source.path}::{names[mutation]}", owner.name, edits, batch="replay"
            )
