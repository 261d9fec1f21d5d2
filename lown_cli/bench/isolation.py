"""Runs a function in a process of its own, so that a crash or a hang there spoils nothing else."""

import multiprocessing
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection

from lown_cli.errors import LownError


def isolated[Value](work: Callable[[], Value], seconds: float) -> Value:
    """Raises LownError for any way in which `work` fails."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender))
    process.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise LownError(f"It did not finish in {seconds:g} s.")
        value, problem = receiver.recv()
        process.join(10)
    except EOFError:
        process.join(10)
        raise LownError(f"It crashed, with exit status {process.exitcode}.") from None
    finally:
        process.kill()
        process.join()
        receiver.close()
    if problem:
        raise LownError(problem)
    return value


def _serve(work: Callable[[], object], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends this process.
    try:
        sender.send((work(), None))
    except Exception as error:
        kind = "" if isinstance(error, LownError) else f"{type(error).__name__}: "
        sender.send((None, f"{kind}{' '.join(str(error).split()):.300}"))
