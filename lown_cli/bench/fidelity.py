"""How far 8 bits move real pretrained models' predictions: python -m lown_cli.bench.fidelity

It downloads two small models, 1 GB in all. Neither is one of the 8B models that lown runs.
"""

import copy
import re
from collections.abc import Iterator
from pydoc_data.topics import topics
from typing import Any

import click
import torch
import transformers
from torch import Tensor, nn

from lown_cli.models.fp8 import why_not_fp8
from lown_cli.models.int8 import why_not_int8
from lown_cli.models.placement import choose_device
from lown_cli.models.speedups import faster_linear
from lown_cli.terminal import print_table

CAUSAL, MASKED = "HuggingFaceTB/SmolVLM-256M-Instruct", "FacebookAI/roberta-base"
WINDOW = 256
COLUMNS = {
    "model": ("Model", "{}"),
    "positions": ("Positions", "{:,}"),
    "flag": ("Flag", "{}"),
    "kl": ("Mean KL", "{:.4f}"),
    # At a few positions a model is on a knife-edge, and any rounding changes everything.
    "trimmed": ("Without the worst 0.1%", "{:.4f}"),
    "changed": ("Top token changed", "{:.1%}"),
}


class _EightBit(nn.Module):
    """The engine's own layer, given the bias and the batches that these models have."""

    def __init__(self, linear: nn.Linear, kind: str) -> None:
        super().__init__()
        self.product = faster_linear("backbone.blocks.0", linear, kind, packs=True)
        self.bias = 0 if linear.bias is None else linear.bias

    def forward(self, x: Tensor) -> Tensor:
        return self.product(x.flatten(0, -2)).unflatten(0, x.shape[:-1]) + self.bias


def _windows(name: str, count: int) -> tuple[Any, Tensor]:
    """English prose that needs no download: the paragraphs of Python's own reference."""
    paragraphs = (each for _, text in sorted(topics.items()) for each in text.split("\n\n"))
    prose = dict.fromkeys(each for each in paragraphs if re.match(r"[A-Z](?s:.){200}", each))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    text = " ".join(" ".join(prose).split())
    ids = tokenizer(text, add_special_tokens=False, verbose=False).input_ids
    return tokenizer, torch.tensor(ids[: count * WINDOW]).view(count, WINDOW)


def _cases() -> Iterator[tuple[str, nn.Module, Tensor, Tensor]]:
    """A model, its windows of tokens, and the positions to compare."""
    _, ids = _windows(CAUSAL, 32)
    model = transformers.AutoModelForImageTextToText.from_pretrained(CAUSAL, dtype=torch.float32)
    yield CAUSAL, model, ids, torch.ones_like(ids, dtype=torch.bool)
    tokenizer, ids = _windows(MASKED, 36)
    ids[:, 0], ids[:, -1] = tokenizer.cls_token_id, tokenizer.sep_token_id
    is_masked = torch.rand(ids.shape, generator=torch.Generator().manual_seed(0)) < 0.15
    is_masked[:, [0, -1]] = False
    model = transformers.AutoModelForMaskedLM.from_pretrained(MASKED, dtype=torch.float32)
    yield MASKED, model, ids.masked_fill(is_masked, tokenizer.mask_token_id), is_masked


def _rounded(model: nn.Module, kind: str) -> nn.Module:
    model = copy.deepcopy(model)
    if kind == "dtype bfloat16":
        return model.bfloat16()
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and re.search(
            r"text_model\.layers\.|encoder\.layer\.", name
        ):
            model.set_submodule(name, _EightBit(layer, kind))
    return model


def _log_probabilities(model: nn.Module, ids: Tensor, compared: Tensor) -> Tensor:
    pairs = zip(ids, compared, strict=True)
    logits = [model(input_ids=window[None]).logits[0, wanted] for window, wanted in pairs]
    return torch.cat(logits).float().log_softmax(-1)


@click.command()
@click.option("--device", help="cpu, cuda or cuda:N. [default: CUDA if present]")
@click.option("--fp8", is_flag=True, help="Measure --fp8 too, which is very slow on a CPU.")
@torch.no_grad()
def main(device: str | None, fp8: bool) -> None:
    """Print the KL divergence from float32, in 8 bits and, for scale, in bfloat16."""
    chosen, rows = choose_device(device), []
    if reason := why_not_int8(chosen) or (fp8 and why_not_fp8(chosen)):
        raise click.ClickException(f"Cannot run in 8 bits here: {reason}.")
    for name, model, ids, compared in _cases():
        model, ids, compared = model.eval().to(chosen), ids.to(chosen), compared.to(chosen)
        exact = _log_probabilities(model, ids, compared)
        for kind in ("dtype bfloat16", "int8", *["fp8"] * fp8):
            ours = _log_probabilities(_rounded(model, kind), ids, compared)
            row: dict[str, Any] = {"model": name, "positions": len(exact), "flag": f"--{kind}"}
            kl = (exact.exp() * (exact - ours)).sum(1)
            row["kl"], row["trimmed"] = kl.mean().item(), kl[kl <= kl.quantile(0.999)].mean().item()
            row["changed"] = (exact.argmax(1) != ours.argmax(1)).float().mean().item()
            rows.append(row)
    print_table(COLUMNS, rows)


if __name__ == "__main__":
    main()
