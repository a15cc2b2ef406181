"""Registers the hooks that make it safe to fork at any moment."""

import _thread
import os

from corebpe import _native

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
