"""A `functools.cached_property` that takes no lock.

Before Python 3.12 the standard one has a lock, and a forked child can inherit it while it is held.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as on_demand
else:

    class on_demand:
        def __init__(self, make):
            self.make = make
            self.__doc__ = make.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.make.__name__, self.make(instance))


__all__ = ["on_demand"]
