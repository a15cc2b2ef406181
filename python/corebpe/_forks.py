"""What must happen around a fork, so that one is safe at any moment."""

import _thread
import os

from corebpe import _native

importing = _thread.RLock()
"""Held for each import that is put off until use. A fork waits for it, since a child would wait
for ever for a module that another thread of its parent had half imported."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=importing.acquire,
        after_in_parent=importing.release,
        after_in_child=importing.release,
    )
    # Python warns about a fork while other threads exist, even idle ones.
    os.register_at_fork(before=_native.stop_threads)
