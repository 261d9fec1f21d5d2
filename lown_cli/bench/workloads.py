"""Fixed patterns of passes. Random weights decide nothing meaningful, so these are replayed."""

from dataclasses import dataclass, replace
from random import Random

from lown_cli.decoding.passes import Decoder, Pass

MASK = 0
MODES = ("alone", "stream", "mixed")
# A photo's width and height, or a clip's frames.
Media = tuple[int, int] | int
_CAMERAS = ((640, 480), (640, 427), (1024, 768), (1280, 720), (500, 375), (800, 800))


@dataclass(frozen=True)
class Workload:
    family: str
    media: Media
    text_rows: int
    length: int
    full_passes: int
    text_only_passes: int
    gpu_stream: int  # items in a stream on a GPU
    cache: str = "none"
    max_looks: int | None = None
    max_tiles: int | None = None
    # The workload whose passes the stated baseline runs, if not this one's.
    compared_with: str | None = None

    def items(self, mode: str, count: int) -> list["Workload"]:
        if mode == "mixed":
            return [self, *(self._varied(Random(seed)) for seed in range(1, count))]
        return [self] * (1 if mode == "alone" else count)

    def _varied(self, rng: Random) -> "Workload":
        """Like real records: a few common sizes, some crops, and questions of any length."""
        media: Media = rng.choice((8, 16, 32))
        if not isinstance(self.media, int):
            width, height = rng.choice((*_CAMERAS, (640, rng.randint(360, 640))))
            media = (height, width) if rng.random() < 0.25 else (width, height)
        return replace(self, media=media, text_rows=self.text_rows + rng.randint(-6, 18))

    def replay(self) -> Decoder:
        """FULL steps are evenly spread. Only the first shares a round with its TEXT-ONLY pass."""
        steps = self.text_only_passes or self.full_passes
        looks = {look * steps // self.full_passes for look in range(self.full_passes)}
        for step in range(steps):
            filled = step * self.length // steps
            tokens = (1000,) * filled + (MASK,) * (self.length - filled)
            full = Pass(True, tokens, tuple(range(filled, self.length)), 0, step)
            passes = [replace(full, full=False)] * bool(self.text_only_passes)
            passes += [full] * (step in looks)
            if step == 0:
                yield tuple(passes)
            else:
                for request in passes:
                    yield (request,)


_WORKED = Workload("llada-v", (586, 640), 61, 32, 13, 20, gpu_stream=8)
_CACHED = replace(_WORKED, cache="fast-dllm", gpu_stream=64, compared_with="worked")
_PAPER_CAPTION = replace(_WORKED, length=128, full_passes=22, text_only_passes=64, gpu_stream=4)

# The worked item's counts are the LOWN authors'. The captions' and the clip's are chosen to give
# about the FLOPs ratios that the paper reports for them.
WORKLOADS = {
    "worked": _WORKED,
    "choice": Workload("llada-v", (586, 640), 100, 2, 1, 2, gpu_stream=32),
    "caption": Workload("lavida", (640, 480), 64, 32, 5, 16, gpu_stream=32),
    "video": Workload("llada-v", 32, 100, 128, 32, 64, gpu_stream=3),
    "cached-lown": _CACHED,
    "cached-baseline": replace(_CACHED, full_passes=32, text_only_passes=0),
    "paper-caption": _PAPER_CAPTION,
    # Fast-dLLM's rule has no step budget, and at the paper's ratio it takes more than 64.
    "paper-caption-cached": replace(
        _PAPER_CAPTION,
        cache="fast-dllm",
        full_passes=97,
        text_only_passes=0,
        gpu_stream=16,
        compared_with="paper-caption",
    ),
}
TOO_SLOW_FOR_A_CPU = ("video", "paper-caption", "paper-caption-cached")

# For `lown bench --ways`: the worked item under each setting, and whether that runs with --int8.
WAYS = {
    "--decoder baseline": (replace(_WORKED, full_passes=32, text_only_passes=0), False),
    "LOWN, the default": (_WORKED, False),
    "--int8": (_WORKED, True),
    "--max-looks 4": (replace(_WORKED, max_looks=4), False),
    "--cache fast-dllm": (_CACHED, False),
    "--decoder baseline --cache fast-dllm": (WORKLOADS["cached-baseline"], False),
    "--max-tiles 0": (replace(_WORKED, max_tiles=0), False),
    "All together": (replace(_CACHED, max_looks=4, max_tiles=0), True),
}
