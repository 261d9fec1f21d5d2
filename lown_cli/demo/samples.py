"""Writes sample inputs that the demo model has not seen."""

import json
from itertools import chain, cycle, islice
from pathlib import Path
from random import Random

import av

from lown_cli.demo.choices import CHART_CHOICES, plain_options
from lown_cli.demo.pictures import CHART_QUESTIONS, CLIP_QUESTIONS, Chart, Exchange, Motion
from lown_cli.errors import LownError

SIZE = 256
CLIP_FRAMES = 48
CLIP_RATE = 12
# The first charts are a first run's, so each asks for one fact in a sentence.
FIRST_CHARTS = 20
FIRST_KINDS = ("tallest", "shortest", "count", "height", "describe", "list")


def write_samples(folder: Path, charts: int, clips: int, seed: int) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise LownError(f"{folder} is not empty. Give a new folder.")
        drawn = _write_charts(folder, charts, Random(f"sample charts {seed}"))
        _write_choices(folder, drawn, Random(f"sample choices {seed}"))
        _write_clips(folder, clips, Random(f"sample clips {seed}"))
    except OSError as error:
        raise LownError(f"Cannot write into {folder}: {error.strerror}.") from error


def _write_charts(folder: Path, count: int, rng: Random) -> dict[str, Chart]:
    (folder / "charts").mkdir(parents=True)
    kinds = chain(islice(cycle(FIRST_KINDS), FIRST_CHARTS), cycle(CHART_QUESTIONS))
    drawn = {}
    with (folder / "charts.jsonl").open("w") as records:
        for number, kind in zip(range(1, count + 1), kinds, strict=False):
            chart, path = Chart.random(rng), f"charts/chart-{number:02}.png"
            chart.draw(SIZE).save(folder / path)
            print(json.dumps(_record("image", path, chart.ask(kind, rng))), file=records)
            drawn[path] = chart
    return drawn


def _write_choices(folder: Path, charts: dict[str, Chart], rng: Random) -> None:
    with (folder / "choices.jsonl").open("w") as records:
        for (path, chart), kind in zip(charts.items(), cycle(CHART_CHOICES)):
            exchange = chart.ask(kind, rng)
            options = plain_options(str(exchange.reference), 4, rng)
            print(json.dumps(_record("image", path, exchange) | {"options": options}), file=records)


def _write_clips(folder: Path, count: int, rng: Random) -> None:
    (folder / "clips").mkdir()
    with (folder / "clips.jsonl").open("w") as records:
        for number, kind in zip(range(1, count + 1), cycle(CLIP_QUESTIONS)):
            motion, path = Motion.random(rng), f"clips/clip-{number:02}.mp4"
            with av.open(str((folder / path).absolute()), "w") as container:
                stream = container.add_stream("h264", CLIP_RATE)
                stream.codec_context.width = stream.codec_context.height = SIZE
                for frame in range(CLIP_FRAMES):
                    image = motion.draw(SIZE, frame / (CLIP_FRAMES - 1))
                    container.mux(stream.encode(av.VideoFrame.from_image(image)))
                container.mux(stream.encode())
            print(json.dumps(_record("video", path, motion.ask(kind, rng))), file=records)


def _record(key: str, path: str, exchange: Exchange) -> dict[str, object]:
    return {
        "id": Path(path).stem,
        key: path,
        "question": exchange.question,
        "reference": exchange.reference,
    }
