"""One module per output format. Each has `findings(result)` and `sites(listing)`, which return lines to print."""

FORMATS = ("text", "concise", "json", "sarif", "github")
