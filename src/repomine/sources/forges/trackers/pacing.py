"""How much to ask of a server that fails at heavy requests, and when to stop asking."""

from repomine.sources.forges.api import Api
from repomine.sources.forges.trackers.interface import PAGE

_FIRST_TRIAL = 16


class Pace:
    """A page size that remembers what worked.

    A failure halves it. A timeout takes ten seconds and extra points, so twice the size is tried only after
    a run of successes, and each trial that fails makes the next run twice as long. A trial that succeeds is
    followed by the next at once.
    """

    def __init__(self, smallest: int = 1) -> None:
        self.size = PAGE
        self._smallest = smallest
        self._successes = 0
        self._successes_before_trial = _FIRST_TRIAL
        self._is_on_trial = False

    def shrink(self, failed_size: int) -> bool:
        """Returns whether there is a smaller size to try."""
        if failed_size <= self._smallest:
            return False
        self.size = max(self._smallest, failed_size // 2)
        longer = 2 * self._successes_before_trial if self._is_on_trial else self._successes_before_trial
        self._successes_before_trial = max(_FIRST_TRIAL, longer)
        self._successes = 0
        self._is_on_trial = False
        return True

    def note_success(self) -> None:
        if self._is_on_trial:
            self.recover()
        self._successes += 1
        self._is_on_trial = self.size < PAGE and self._successes >= self._successes_before_trial
        if self._is_on_trial:
            self.size = min(PAGE, 2 * self.size)
            self._successes = 0

    def recover(self) -> None:
        """The size was not at fault, so it grows again with each success."""
        self._successes_before_trial = 1


class Losses:
    """Gives up on a server that answers simple requests, but fails at more than a page of records in a row.

    Since each page is stored, the next run gets further.
    """

    def __init__(self, api: Api) -> None:
        self._api = api
        self._in_a_row = 0

    def note_success(self) -> None:
        self._in_a_row = 0

    def note_loss(self, cause: str) -> None:
        self._in_a_row += 1
        if self._in_a_row > PAGE:
            raise self._api.error(f"the server failed at {PAGE} in a row ({cause}); run again to resume")
