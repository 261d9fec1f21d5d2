"""Decides how many workers there are and where, and starts them as Ray actors."""

import os
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

import torch

from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.placement import choose_device
from lown_cli.results.result import Outcome
from lown_cli.runtime.cluster.connection import joined_ray, private_ray, require_ray
from lown_cli.runtime.cluster.dispatcher import Dispatcher
from lown_cli.runtime.cluster.worker import Worker, WorkerPlan

# Enough to fill an H200 with cached items and keep its media workers ahead.
IN_FLIGHT_EACH = 96


class Pool:
    def __init__(self, workers: int | None, address: str | None, device: str | None) -> None:
        require_ray()
        if device not in (None, "cpu", "cuda"):
            raise LownError(
                "With several workers --device is cpu or cuda: CUDA_VISIBLE_DEVICES picks cards."
            )
        self._address, self._stack = address, ExitStack()
        if address:
            import ray

            self._stack.enter_context(joined_ray(address))
            resources = ray.cluster_resources()
            self.device = torch.device(device or ("cuda" if resources.get("GPU") else "cpu"))
            is_cuda = self.device.type == "cuda"
            most = int(resources.get("GPU" if is_cuda else "CPU", 0))
            self.workers = workers or (max(most, 1) if is_cuda else 1)
        else:
            self.device, self.workers = choose_device(device), workers or 1
            most = torch.cuda.device_count() if self.device.type == "cuda" else self.workers
        if self.workers > most:
            self.close()
            unit = "GPUs" if self.device.type == "cuda" else "CPUs"
            raise LownError(f"{self.workers} workers need as many {unit}, and there are {most}.")

    def start(self, checkpoint: Checkpoint, dtype: str, tuning: Tuning) -> Dispatcher:
        gpus = int(self.device.type == "cuda")
        in_flight = 2 * tuning.batch_size + 2 if tuning.batch_size else IN_FLIGHT_EACH
        options: dict[str, Any] = {
            "num_cpus": 1 - gpus,
            "num_gpus": gpus,
            "max_concurrency": in_flight,
        }
        if not self._address:
            from lown_cli.engine.start import check_before_download

            check_before_download(
                checkpoint, self.device, dtype, tuning, 1 if gpus else self.workers
            )
            checkpoint.fetch_shards()  # Once, here, where its progress can be seen.
            self._stack.enter_context(private_ray(self.workers, gpus * self.workers))
            # Ray has a scratch home, but workers need the real one, which holds the model cache.
            options["runtime_env"] = {"env_vars": {"HOME": os.path.expanduser("~")}}
        plan = WorkerPlan(
            checkpoint.name,
            checkpoint.config.family.name,
            checkpoint.revision,
            self.device.type,
            dtype,
            tuning,
            self._crowd(),
        )
        import ray

        actor = ray.remote(**options)(Worker)
        return Dispatcher(lambda: _Actor(actor.remote(), plan), self.workers, in_flight)

    def close(self) -> None:
        self._stack.close()

    def _crowd(self) -> int:
        """How many workers share a machine."""
        if not self._address:
            return self.workers
        import ray

        return -(-self.workers // sum(node["Alive"] for node in ray.nodes()))


class _Actor:
    def __init__(self, handle: Any, plan: WorkerPlan) -> None:
        self._handle, self._plan = handle, plan
        self._calls: dict[Future[Outcome], Any] = {}

    def start(self) -> Future[LownError | None]:
        return self._handle.start.remote(self._plan).future()

    def answer(self, task: Task) -> Future[Outcome]:
        call = self._handle.answer.remote(task)
        self._calls[answer := call.future()] = call
        answer.add_done_callback(self._calls.pop)
        return answer

    def cancel(self, answer: Future[Outcome]) -> None:
        import ray

        if call := self._calls.get(answer):
            ray.cancel(call)

    def kill(self) -> None:
        import ray

        ray.kill(self._handle)
