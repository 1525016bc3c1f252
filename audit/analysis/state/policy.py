"""How closely one run of a function looks. The interpreter reads these switches, and knows no modes."""

from __future__ import annotations

import enum

import msgspec
from msgspec.structs import replace


class Purpose(enum.IntEnum):
    """What a run of a function is for. Only a run for sites has to follow every call."""

    SITES = 0
    MEGAMORPHIC = 1
    """For sites, below a call that has many targets. Arguments lose their detail, so that more calls share a run."""
    REGIONS = 2
    """To get to the capture regions. Inside one, calls are run for their sites."""
    VALUE = 3
    """What it returns, or leaves in its arguments."""
    GLOBALS = 4
    """What it stores in globals, which start with their initial values."""
    STORES = 5
    """What it stores in attributes, and what it gives to the functions that it calls."""
    FAR_RESULT = 6
    """For the survey: what a function returns that is too far from a value for a thorough run."""


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    # The same for a whole session.

    follows_overrides: bool
    """A receiver may be of any subclass, or of a class that is guessed from the method's name."""
    follows_registrations: bool
    """Decorators in other files, dispatch tables, hooks and custom operators are looked up."""
    follows_unknown_calls: bool
    """They are recorded, call the functions that they are given, and may change their arguments."""
    reads_installed: bool
    """Imports lead into installed packages."""
    trusts_constants: bool
    """A field or global that nothing in the project writes keeps its value, and so decides branches."""
    passes_details: bool
    """A callee is told what its arguments hold, and not only where their arrays are."""
    tracks_premises: bool
    """Conditions say what a proof, the gate, a mode or the `warm-up` premise needs."""
    presumes_gpu: bool
    """What only looks like an array is a GPU's in case of doubt."""
    settles_loops: bool
    """A loop runs until no value at its head changes, and not only until no new array appears."""

    # Set by the purpose of one run.

    follows_writes: bool = False
    """Hooks, replaced methods of a library's types and custom gradients are run, for their sites."""
    lists_sites: bool = False
    seeks_regions: bool = False
    outlines_arguments: bool = False
    seals_globals: bool = False
    lists_stores: bool = False
    follows_results: bool = False

    @property
    def is_on_route(self) -> bool:
        """The run is a step from an owner towards its sites, and no detour for a value."""
        return self.lists_sites or self.seeks_regions

    @property
    def sees_patches(self) -> bool:
        """What other code has put on a class, an object or a library is looked up."""
        return self.trusts_constants or self.follows_results

    def for_purpose(self, purpose: Purpose) -> Policy:
        return replace(
            self,
            follows_writes=self.trusts_constants and purpose <= Purpose.REGIONS,
            lists_sites=purpose in (Purpose.SITES, Purpose.MEGAMORPHIC),
            seeks_regions=purpose is Purpose.REGIONS,
            outlines_arguments=purpose is Purpose.MEGAMORPHIC,
            follows_registrations=self.follows_registrations or purpose in (Purpose.STORES, Purpose.FAR_RESULT),
            lists_stores=purpose is Purpose.STORES,
            follows_overrides=self.follows_overrides or purpose is Purpose.FAR_RESULT,
            follows_results=purpose is Purpose.FAR_RESULT,
            seals_globals=purpose is Purpose.GLOBALS,
        )


SURVEY = Policy(
    follows_overrides=False,
    follows_registrations=False,
    follows_unknown_calls=False,
    reads_installed=False,
    trusts_constants=False,
    passes_details=False,
    tracks_premises=False,
    presumes_gpu=False,
    settles_loops=False,
)
"""Visits every function cheaply, to list its sites and to find where captures begin."""

THOROUGH = Policy(
    follows_overrides=True,
    follows_registrations=True,
    follows_unknown_calls=True,
    reads_installed=True,
    trusts_constants=True,
    passes_details=True,
    tracks_premises=True,
    presumes_gpu=True,
    settles_loops=True,
)
"""Starts from an owner, and must not lose a route."""
