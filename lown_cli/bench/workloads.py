"""Fixed patterns of passes. Random weights decide nothing meaningful, so these are replayed."""

from dataclasses import dataclass, replace

from lown_cli.decoding.passes import Decoder, Pass

MASK = 126336
MODES = ("alone", "stream", "mixed")
PHOTO_SIZES = ((586, 640), (640, 427), (384, 384), (1024, 768))


@dataclass(frozen=True)
class Workload:
    family: str
    # Pictures' sizes, or clips' frame counts. Only a mixed stream goes past the first.
    media: tuple[tuple[int, int] | int, ...]
    text_rows: int
    length: int
    full_passes: int
    text_only_passes: int
    gpu_stream: int  # items in a stream on a GPU
    cache: str = "none"
    # The workload whose passes the stated baseline runs, if not this one's.
    compared_with: str | None = None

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


_WORKED = Workload("llada-v", PHOTO_SIZES, 61, 32, 13, 20, gpu_stream=8)
_CACHED = replace(_WORKED, cache="fast-dllm", gpu_stream=64, compared_with="worked")

# The worked item's counts are the LOWN authors'. The caption's and the clip's are chosen to give
# about the FLOPs ratios that the paper reports for those models.
WORKLOADS = {
    "worked": _WORKED,
    "choice": Workload("llada-v", PHOTO_SIZES, 100, 2, 1, 2, gpu_stream=32),
    "caption": Workload("lavida", ((640, 480), *PHOTO_SIZES[1:]), 64, 32, 5, 16, gpu_stream=32),
    "video": Workload("llada-v", (32, 8, 16), 100, 128, 32, 64, gpu_stream=3),
    "cached-lown": _CACHED,
    "cached-baseline": replace(_CACHED, full_passes=32, text_only_passes=0),
}
WARM_UP = Workload("", ((384, 128),), 61, 2, 1, 2, gpu_stream=1)
