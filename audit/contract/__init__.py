"""From facts to findings: the allowlist, the baseline and the rules."""
