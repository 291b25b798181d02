"""Running one stage of the pipeline ahead of the next."""

import queue
import threading
from collections.abc import Generator
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Generator[T, None, None], depth: int, halt: threading.Event) -> Generator[T, None, None]:
    """Yield `items` from a thread that stays up to `depth` in front. Leaving sets `halt`."""
    ready: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(depth - 1)
    left = threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    ready.put((item,))
                    room.acquire()
                    if left.is_set():
                        break
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, name="shardline-stage", daemon=True)
    thread.start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            room.release()
            yield message[0]
    finally:
        left.set()
        halt.set()
        room.release()
        thread.join()
