"""From files to summaries: discovery, parsing, lowering and the cache."""
