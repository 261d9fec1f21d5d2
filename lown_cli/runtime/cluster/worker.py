"""The Ray actor: one local backend, answering the tasks that it is sent."""

import asyncio
import os
import threading
import traceback
from dataclasses import dataclass

import torch

from lown_cli import machine
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.cpu import keep_freed_memory
from lown_cli.models.placement import choose_device
from lown_cli.results.result import Outcome
from lown_cli.runtime.ordering import Request


@dataclass(frozen=True)
class WorkerPlan:
    model: str
    family: str
    revision: str
    device: str
    dtype: str
    tuning: Tuning
    engines: int  # on each machine, as far as is known


class Worker:
    async def start(self, plan: WorkerPlan) -> LownError | None:
        from lown_cli.runtime.local import LocalBackend

        try:
            checkpoint = open_checkpoint(plan.model, plan.family)
            if checkpoint.revision != plan.revision:
                raise LownError(f"A worker's copy of {plan.model} differs from this machine's.")
            torch.set_num_threads(max(1, machine.usable_cores() // plan.engines))
            keep_freed_memory()
            self._backend = LocalBackend.load(
                checkpoint, choose_device(plan.device), plan.dtype, plan.tuning, plan.engines
            )
        except LownError as error:
            return error
        threading.Thread(target=self._run_engine, daemon=True).start()
        return None

    async def answer(self, task: Task) -> Outcome:
        self._backend.submit(request := Request(task))
        try:
            # Shielded, so that cancelling this call leaves the engine's own future alone.
            return await asyncio.shield(asyncio.wrap_future(request.outcome))
        except asyncio.CancelledError:
            request.cancel()
            raise

    def _run_engine(self) -> None:
        try:
            while True:
                self._backend.advance()
        except BaseException:
            # After a device fault nothing here can be trusted. The driver starts a new worker.
            traceback.print_exc()
            os._exit(1)
