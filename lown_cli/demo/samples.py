"""Writes sample inputs that the demo model has not seen."""

from itertools import cycle
from pathlib import Path
from random import Random

import av
import jsonlines

from lown_cli.demo.pictures import CHART_QUESTIONS, CLIP_QUESTIONS, Chart, Exchange, Motion
from lown_cli.errors import LownError

SIZE = 256
CLIP_FRAMES = 48
CLIP_RATE = 12


def write_samples(folder: Path, charts: int, clips: int, seed: int) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise LownError(f"{folder} is not empty. Give a new folder.")
        _write_charts(folder, charts, Random(f"sample charts {seed}"))
        _write_clips(folder, clips, Random(f"sample clips {seed}"))
    except OSError as error:
        raise LownError(f"Cannot write into {folder}: {error.strerror}.") from error


def _write_charts(folder: Path, count: int, rng: Random) -> None:
    (folder / "charts").mkdir(parents=True)
    with jsonlines.open(folder / "charts.jsonl", "w") as records:
        for number, kind in zip(range(1, count + 1), cycle(CHART_QUESTIONS)):
            chart, path = Chart.random(rng), f"charts/chart-{number:02}.png"
            chart.draw(SIZE).save(folder / path)
            records.write(_record("image", path, chart.ask(kind, rng)))


def _write_clips(folder: Path, count: int, rng: Random) -> None:
    (folder / "clips").mkdir()
    with jsonlines.open(folder / "clips.jsonl", "w") as records:
        for number, kind in zip(range(1, count + 1), cycle(CLIP_QUESTIONS)):
            motion, path = Motion.random(rng), f"clips/clip-{number:02}.mp4"
            with av.open(str((folder / path).absolute()), "w") as container:
                stream = container.add_stream("h264", CLIP_RATE)
                stream.width = stream.height = SIZE
                for frame in range(CLIP_FRAMES):
                    image = motion.draw(SIZE, frame / (CLIP_FRAMES - 1))
                    container.mux(stream.encode(av.VideoFrame.from_image(image)))
                container.mux(stream.encode())
            records.write(_record("video", path, motion.ask(kind, rng)))


def _record(key: str, path: str, exchange: Exchange) -> dict[str, str]:
    return {
        "id": Path(path).stem,
        key: path,
        "question": exchange.question,
        "reference": exchange.reference,
    }
