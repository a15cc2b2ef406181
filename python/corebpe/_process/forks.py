"""Makes it safe to fork at any moment, even during a late import or a late computation."""

import _thread
import os

from corebpe import _native

__all__ = ["importing", "on_demand"]

importing = _thread.RLock()
"""The lock to hold during every lazy import.

A fork waits for this lock. Otherwise the child could inherit a module that another thread had half
imported, and wait for ever for that import to finish.
"""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=importing.acquire,
        after_in_parent=importing.release,
        after_in_child=importing.release,
    )
    # Python warns about a fork while other threads exist, even idle ones.
    os.register_at_fork(before=_native.stop_threads)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as on_demand
else:

    class on_demand:
        """A `functools.cached_property` that takes no lock.

        Before Python 3.12 the standard one has a lock, which a child can inherit while it is held.
        """

        def __init__(self, make):
            self.make = make
            self.__doc__ = make.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.make.__name__, self.make(instance))
