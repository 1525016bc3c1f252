"""From summaries to facts: names, values, path conditions, calls and sites."""
