import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        # `python -m` puts the working directory first, so a project's own `json.py` would be imported and run.
        del sys.path[0]

    from audit.cli import main

    sys.exit(main())
