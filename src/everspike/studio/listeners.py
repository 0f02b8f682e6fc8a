"""Live sound, which comes a request at a time, as the streams that a front end reads."""

import threading
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from typing import Any

from werkzeug.exceptions import Gone, TooManyRequests

from everspike.studio.answering import Answerer
from everspike.studio.shared_model import SharedModel

IDLE_SECONDS = 10
MOST_LISTENERS = 16

Words = list[dict[str, Any]]


class Listener:
    """A front end asks for its next chunk, so it waits for that in a thread of its own."""

    def __init__(self, shared: SharedModel) -> None:
        self._chunks, self._replies = SimpleQueue[Any](), SimpleQueue[Words | Exception]()
        self._words: Words = []
        self.thread = threading.Thread(target=self._listen, args=[shared], daemon=True)
        self.thread.start()

    def hear(self, chunk: Any) -> Words:
        """The words that this chunk completes."""
        self._chunks.put(chunk)
        if isinstance(reply := self._replies.get(), Exception):
            self._replies.put(Gone())  # For whoever comes next.
            raise reply
        return reply

    def _arriving(self) -> Iterator[Any]:
        while True:
            yield self._chunks.get(timeout=IDLE_SECONDS)
            words, self._words = self._words, []
            self._replies.put(words)

    def _listen(self, shared: SharedModel) -> None:
        answerer = Answerer(shared)
        try:
            form = shared.current().model.state.format
            for word in form.detect(self._arriving(), answerer.classify):
                self._words.append(answerer.described(word, metered=True, pictured=False))
        except Exception as error:  # It is raised again in the request that waits.
            self._replies.put(Gone() if isinstance(error, Empty) else error)


class Listeners:
    """One for each tab's microphone, by a name that the tab chose."""

    def __init__(self, shared: SharedModel) -> None:
        self._shared, self._lock = shared, threading.Lock()
        self._named: dict[str, Listener] = {}

    def hear(self, name: str, first: bool, chunk: Any) -> Words:
        """Times count from the `first` chunk, so a stream that has ended cannot be continued."""
        with self._lock:
            self._named = {key: each for key, each in self._named.items() if each.thread.is_alive()}
            if first:
                if len(self._named) >= MOST_LISTENERS:
                    raise TooManyRequests("too many tabs are listening")
                self._named[name] = Listener(self._shared)
            if (listener := self._named.get(name)) is None:
                raise Gone
        return listener.hear(chunk)
