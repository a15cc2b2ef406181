"""Learns whether a caller goes on to ask for what only tokenizers can give, such as word ids.

For a short text, serving the ids first would then add a third to the time of each call.
"""


class Habit:
    """Threads may lose each other's counts, which changes only the speed."""

    SHORT = 1000
    READINGS_IN_A_ROW = 8
    CALLS_PASSED_ON = 63
    """After this many calls that go straight to tokenizers, one checks that the habit holds."""

    def __init__(self) -> None:
        self.unread = 0
        """How many results were served since the encodings of one were last read."""
        self._readings = self._calls_to_pass_on = 0

    def note_reading(self) -> None:
        self._readings = self._readings + 1 if self.unread <= 1 else 1
        self.unread = 0
        if self._readings >= self.READINGS_IN_A_ROW:
            self._calls_to_pass_on = self.CALLS_PASSED_ON

    def expects_encodings(self, text: object) -> bool:
        if self._calls_to_pass_on > 0 and isinstance(text, str) and len(text) < self.SHORT:
            self._calls_to_pass_on -= 1
            return True
        return False
