"""A process that works for the station. However slow or dead it is, sending to it never waits."""

import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

MAX_WAITING, MAX_WAITING_BYTES = 100_000, 16 * 2**20
MESSAGES_A_BATCH = 500  # pickled in well under a millisecond, with the GIL held
RESTART_S, START_S, STOP_S = 1.0, 60.0, 30.0

Message = tuple[Any, ...]
"""A name and its arguments."""
READY = ("ready",)
# In a group of its own, Ctrl-C leaves it to finish the station's last messages. Not in a session of its own: Linux
# would then give it a share of the CPU equal to the station's, however nice it is.
SCRIPT = f"import os, sys; os.setpgid(0, 0); from {__name__} import serve; serve(sys.argv[1], int(sys.argv[2]))"


class Helper:
    """It runs `module.main(StationLink)`, and is started again if it dies."""

    def __init__(
        self,
        module: str,
        settings: object,
        receive: Callable[[Message], None],
        report: Callable[[bool], None],
        batch_s: float = 0,
    ) -> None:
        """`report` hears whether the process is running."""
        self._module, self._settings, self._receive, self._report = module, settings, receive, report
        self._batch_s = batch_s
        self._waiting: deque[tuple[Message, int]] = deque()
        self._bytes_in = self._bytes_out = 0
        self._wake, self._started, self._closing = threading.Event(), threading.Event(), threading.Event()
        self._feeder = threading.Thread(target=self._keep_running, name=module, daemon=True)
        self._feeder.start()
        self._started.wait(START_S)

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def send(self, message: Message, size: int = 0) -> bool:
        """False if too much is waiting already. Only one thread may send messages that have a size."""
        if len(self._waiting) >= MAX_WAITING or (size and self._bytes_in - self._bytes_out > MAX_WAITING_BYTES):
            return False
        if size:
            self._bytes_in += size
        self._waiting.append((message, size))
        if not self._batch_s:
            self._wake.set()
        return True

    def close(self) -> None:
        """Waits until it has dealt with everything."""
        self._closing.set()
        self._wake.set()
        self._feeder.join(STOP_S)
        self.process.kill()

    def _keep_running(self) -> None:
        while True:
            ours, theirs = socket.socketpair()
            with ours, theirs:
                command = [sys.executable, "-c", SCRIPT, self._module, str(theirs.fileno())]
                self.process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd="/", pass_fds=[theirs.fileno()]
                )
                theirs.close()
                with Connection(ours.dup().detach()) as connection:
                    listener = threading.Thread(target=self._listen, args=[connection], daemon=True)
                    listener.start()
                    with suppress(OSError):
                        self._feed(connection)
                        ours.shutdown(socket.SHUT_WR)
                    self.process.wait()
                    listener.join()
            if self._closing.is_set() and not (self._waiting and self.process.returncode < 0):
                return
            self._report(False)
            self._started.set()
            self._closing.wait(RESTART_S)

    def _feed(self, connection: Connection) -> None:
        connection.send(self._settings)
        while not (self._closing.is_set() and not self._waiting) and self.process.poll() is None:
            if not self._waiting:
                self._wake.wait(self._batch_s or RESTART_S)
                self._wake.clear()
            batch = [self._waiting[index] for index in range(min(len(self._waiting), MESSAGES_A_BATCH))]
            if batch:
                _send_batch(connection, [message for message, _ in batch])
            for _ in batch:
                self._bytes_out += self._waiting.popleft()[1]
            time.sleep(0)  # lets the loop have the GIL between batches

    def _listen(self, connection: Connection) -> None:
        with suppress(EOFError, OSError):
            while True:
                if (message := connection.recv()) == READY:
                    self._report(True)
                    self._started.set()
                else:
                    self._receive(message)


def _send_batch(connection: Connection, messages: list[Message]) -> None:
    """Pictures go straight from their own memory: copying them into the pickle would hold the GIL."""
    arrays: list[pickle.PickleBuffer] = []
    connection.send((pickle.dumps(messages, 5, buffer_callback=arrays.append), len(arrays)))
    for array in arrays:
        connection.send_bytes(array.raw())


class StationLink:
    """The helper's end."""

    def __init__(self, descriptor: int) -> None:
        self._connection, self._lock = Connection(descriptor), threading.Lock()

    def tell(self, *message: Any) -> None:
        with self._lock, suppress(OSError):
            self._connection.send(message)

    def settings(self) -> Any:
        return self._connection.recv()

    def messages(self) -> Iterator[Message]:
        """They end when the station does."""
        self.tell(*READY)
        with suppress(EOFError, OSError):
            while True:
                pickled, arrays = self._connection.recv()
                yield from pickle.loads(pickled, buffers=[self._connection.recv_bytes() for _ in range(arrays)])


def serve(module: str, descriptor: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager signals all of us; this one ends with the station
    import_module(module).main(StationLink(descriptor))
