"""What ends a request early: cancelling, and a server that sends bytes but no content."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from arcli.core.cancellation import OnCancel
from arcli.models.failures import timed_out


@dataclass
class RequestWatch:
    source: str
    timeout: float
    on_cancel: OnCancel
    # Only time spent waiting for the server counts, since the reply's consumer may be slow.
    seconds_without_content: float = 0.0

    def note_content(self) -> None:
        self.seconds_without_content = 0.0

    def timed(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The socket's own time-out starts again with every ping. This one does not."""
        while self.seconds_without_content < self.timeout:
            started = time.monotonic()
            block = next(blocks, None)
            if block is None:
                return
            self.seconds_without_content += time.monotonic() - started
            yield block
        raise timed_out(self.source, self.timeout, "no content")
