"""Finds what breaks CUDA graph capture, from source alone."""

# Nothing is imported here: under `python -m audit`, the audited project is on `sys.path` until __main__ removes it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from audit.api import AuditError, Finding, Result, Site, __version__, check, find_sites
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'audit' has no attribute {name!r}")
        from audit import api

        return getattr(api, name)

    def __dir__():
        return __all__


__all__ = ["AuditError", "Finding", "Result", "Site", "__version__", "check", "find_sites"]
