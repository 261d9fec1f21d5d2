"""How well `confidence` picks out wrong answers on spoilt charts: python -m lown_cli.demo.doubt"""

from collections.abc import Iterator
from itertools import cycle
from random import Random
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from lown_cli.api import Model
from lown_cli.demo.pictures import Chart
from lown_cli.results.result import is_answer
from lown_cli.terminal import print_table

CHARTS = 600
KINDS = ("tallest", "shortest", "count", "height", "describe", "list")
COLUMNS = {
    "by": ("Sorted by", "{}"),
    "wrong": ("Wrong", "{:.0%}"),
    "doubted": ("Wrong in the lowest fifth", "{:.0%}"),
    "trusted": ("In the highest fifth", "{:.0%}"),
    "area": ("Area under the ROC curve", "{:.2f}"),
    "when_wrong": ("Median when wrong", "{:.2f}"),
}


def spoilt_records() -> Iterator[dict[str, Any]]:
    """Each chart is blurred, faded and given noise, by amounts of its own."""
    rng, noise = Random("spoilt charts"), np.random.default_rng(0)
    for _, kind in zip(range(CHARTS), cycle(KINDS)):
        chart = Chart.random(rng)
        pixels = np.asarray(chart.draw(108).filter(ImageFilter.GaussianBlur(rng.uniform(0, 4))))
        faded = 255 - (255 - pixels) * rng.uniform(0.6, 1)
        noisy = faded + noise.normal(0, rng.uniform(0, 25), pixels.shape)
        exchange = chart.ask(kind, rng)
        image = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        yield {"image": image, "question": exchange.question, "reference": exchange.reference}


def separation(confidence: np.ndarray, is_wrong: np.ndarray) -> dict[str, float]:
    ranked, fifth = is_wrong[confidence.argsort(kind="stable")], len(is_wrong) // 5
    signs = np.sign(confidence[~is_wrong][:, None] - confidence[is_wrong])
    return {
        "wrong": is_wrong.mean(),
        "doubted": ranked[:fifth].mean(),
        "trusted": ranked[-fifth:].mean(),
        "area": (signs.mean() + 1) / 2,
        "when_wrong": float(np.median(confidence[is_wrong])),
    }


def main() -> None:
    with Model("demo", device="cpu") as model:
        answers = list(filter(is_answer, model.answer(spoilt_records())))
    is_wrong = np.array([each["input"]["reference"] not in each["answer"] for each in answers])
    values = np.array([[each["confidence"]["min"], each["confidence"]["mean"]] for each in answers])
    rows = [
        {"by": name, **separation(column, is_wrong)}
        for name, column in zip(("min", "mean"), values.T, strict=True)
    ]
    print_table(COLUMNS, rows)


if __name__ == "__main__":
    main()
