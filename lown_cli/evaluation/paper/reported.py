"""The paper's benchmarks, and the figures that its authors report (arXiv 2610.36671)."""

from typing import NamedTuple

IMAGE_BENCHMARKS = (
    *("MathVista", "ScienceQA", "ChartQA", "MME", "MMBench"),
    *("DocVQA", "CapArena", "LLaVA-Bench", "GQA", "DeCapBench"),
)
VIDEO_BENCHMARKS = ("EgoSchema", "MLVU")


class Reported(NamedTuple):
    baseline: float
    lown: float
    flops_ratio: float


REPORTED: dict[str, dict[str, Reported]] = {
    "llada-v": {
        "MathVista": Reported(59.10, 56.00, 0.325),
        "ScienceQA": Reported(76.50, 78.83, 0.243),
        "ChartQA": Reported(78.16, 78.36, 0.576),
        "MME": Reported(1719.49, 1655.08, 0.231),
        "MMBench": Reported(70.88, 69.93, 0.270),
        "DocVQA": Reported(83.91, 82.31, 0.452),
        "CapArena": Reported(-88.67, -85.67, 0.388),
        "LLaVA-Bench": Reported(58.20, 57.40, 0.454),
        "GQA": Reported(53.31, 53.24, 0.205),
        "DeCapBench": Reported(33.18, 34.43, 0.391),
    },
    "lavida": {
        "MathVista": Reported(43.80, 42.90, 0.229),
        "ScienceQA": Reported(72.34, 72.63, 0.091),
        "ChartQA": Reported(67.16, 66.16, 0.211),
        "MME": Reported(1353.03, 1341.15, 0.078),
        "MMBench": Reported(76.95, 77.18, 0.088),
        "DocVQA": Reported(63.54, 62.49, 0.130),
        "CapArena": Reported(-93.17, -92.67, 0.316),
        "LLaVA-Bench": Reported(38.80, 40.40, 0.185),
        "GQA": Reported(56.69, 56.54, 0.091),
        "DeCapBench": Reported(30.18, 29.65, 0.323),
    },
    "vidlada": {},
}
