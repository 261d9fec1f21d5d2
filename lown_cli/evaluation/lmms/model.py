"""The class that lmms-eval drives as `--model lown`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

from lmms_eval.api.instance import Instance
from lmms_eval.api.model import lmms
from lmms_eval.utils import simple_parse_args_string

from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.answering import Answerer, Question
from lown_cli.evaluation.lmms.arguments import harness_keywords, read_arguments


class Lown(lmms):
    def __init__(self, **model_args: Any) -> None:
        super().__init__()
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            raise LownError(
                "lown runs in one lmms-eval process. For several GPUs, start one for each, "
                "with its own --device and --tasks."
            )
        self._answerer = Answerer(read_arguments(model_args))

    @classmethod
    def create_from_arg_string(
        cls, arg_string: str, additional_config: Mapping[str, Any] | None = None
    ) -> Self:
        # The inherited method fails when --model_args names batch_size, which it always adds.
        flags = harness_keywords(additional_config or {})
        return cls(**(flags | simple_parse_args_string(arg_string)))

    def generate_until(self, requests: Sequence[Instance]) -> list[str]:
        try:
            return self._answerer.answer([self._request(request) for request in requests])
        except BaseException:
            # lmms-eval calls `clean` only after a success.
            self.clean()
            raise

    def loglikelihood(self, requests: Sequence[Instance]) -> NoReturn:
        raise LownError("lown generates answers. It cannot run tasks that rank by likelihood.")

    def generate_until_multi_round(self, requests: Sequence[Instance]) -> NoReturn:
        raise LownError("lown answers single questions. It cannot run tasks of several rounds.")

    def clean(self) -> None:
        self._answerer.model.close()
        super().clean()

    def _request(self, request: Instance) -> Question:
        prompt, generation, doc_to_visual, doc_id, task, split = request.args
        docs = self.task_dict[task][split]
        return Question(task, doc_id, prompt, generation, lambda: doc_to_visual(docs[doc_id]))
