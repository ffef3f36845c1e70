"""Running a program as if some libraries were not installed."""


def without(*packages):
    """Python source to run first. `sys.modules[name] = None` will not do, since SciPy takes that for the module."""
    return f"""import sys
class Hiding:
    def __init__(self, finder):
        self.finder = finder
    def __getattr__(self, name):
        return getattr(self.finder, name)
    def find_spec(self, name, *rest):
        return None if name in {packages!r} else self.finder.find_spec(name, *rest)
sys.meta_path[:] = map(Hiding, sys.meta_path)
"""
