"""The `corebpe` command, which is also `python -m corebpe`."""

import signal
import sys

from corebpe import _native


def main() -> int:
    """Run the command, and return its exit code."""
    # Python's SIGINT handler would not run until the command returned. Let Ctrl-C kill the process
    # instead, which is safe at any point in a job.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_cli(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
