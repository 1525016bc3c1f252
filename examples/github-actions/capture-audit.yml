# Copy to .github/workflows/. It needs no GPU, and neither PyTorch nor CuPy.
name: capture-audit

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  security-events: write # only for the two SARIF steps

jobs:
  capture-audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # A repository variable that holds a wheel's URL, or git+https://...@TAG.
      - run: pip install "$CAPTURE_AUDIT"
        env:
          CAPTURE_AUDIT: ${{ vars.CAPTURE_AUDIT }}
      - uses: actions/cache@v4
        with:
          path: .audit_cache
          key: capture-audit-${{ github.sha }}
          restore-keys: capture-audit-
      - name: Annotate the pull request, and fail on a finding
        run: capture-audit check --format github
      - name: Write SARIF
        if: ${{ !cancelled() }}
        run: capture-audit check --format sarif > capture-audit.sarif || test $? = 1
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() }}
        with:
          sarif_file: capture-audit.sarif
