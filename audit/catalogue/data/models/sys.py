import collections
import importlib

import _tracing

argv = _tracing.setting()
version_info = collections.namedtuple("version_info", "major minor micro")(
    _tracing.python_version(0), _tracing.python_version(1), 0
)


class _Modules:
    """Whatever is installed is taken to have been imported, and a name that is made up at run time is not."""

    def __contains__(self, name):
        return _tracing.is_known(name) and _tracing.is_installed(name)

    def __getitem__(self, name):
        return importlib.import_module(name)

    def __setitem__(self, name, module):
        return None

    def get(self, name, default=None):
        return self[name] if name in self else default  # noqa: SIM401

    def __getattr__(self, name):
        return _tracing.unknown()


modules = _Modules()
