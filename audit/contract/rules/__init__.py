"""One module per rule: its page, an example that fails, the repair, and the logic."""

from audit.contract.rules import (
    decline_misses_path,
    owner_cannot_decline,
    policy_mismatch,
    reason_mismatch,
    stale_entry,
    sync_in_capture,
    ungated_capture,
    unresolved_call,
    unreviewed_sync,
)

RULES = {
    rule.name: rule
    for rule in (
        sync_in_capture.RULE,
        unreviewed_sync.RULE,
        stale_entry.RULE,
        owner_cannot_decline.RULE,
        decline_misses_path.RULE,
        reason_mismatch.RULE,
        policy_mismatch.RULE,
        ungated_capture.RULE,
        unresolved_call.RULE,
    )
}

# The rules whose findings a baseline may hold. The other two are applied after it.
CHECKS = (
    sync_in_capture.check,
    unreviewed_sync.check,
    owner_cannot_decline.check,
    decline_misses_path.check,
    reason_mismatch.check,
    policy_mismatch.check,
    ungated_capture.check,
)
