"""The models known by name, and how a checkpoint's family is recognised."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.models.family import Family, unsupported
from lown_cli.models.lavida import LAVIDA
from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.vidlada import VIDLADA

DEMO_FOLDER = Path(__file__).parents[1] / "demo" / "checkpoint"


@dataclass(frozen=True)
class Published:
    repo: str
    # None follows the main branch; results then record the commit that it named.
    revision: str | None
    family: Family
    gigabytes: float = 16.9


PUBLISHED = {
    "llada-v": Published("GSAI-ML/LLaDA-V", "a10ba1790083e10e07cfcab6e7be93e1823f5792", LLADA_V),
    "lavida": Published(
        "jacklishufan/lavida-llada-v1.0-instruct",
        "814b2e364e82390f03df451bdf4e81e8ba8eab37",
        LAVIDA,
    ),
    "vidlada": Published("ziHoHe/VidLaDA-8B", None, VIDLADA),
}


def recognise(config: Mapping[str, Any], name: str) -> Family:
    """The family of a checkpoint. `name` is the last part of its hub id or folder."""
    architectures = str(config.get("architectures"))
    model_type = config.get("model_type")
    if "Dream" in architectures:
        raise LownError(f"{name} is LaViDa-Dream, whose backbone and prompt are not supported.")
    if re.search(r"lavida.*lowres", name, re.IGNORECASE):
        raise LownError(f"{name} is LaViDa's unpooled low-resolution model: not supported.")
    if "LlavaLladaForMaskedDiffusion" in architectures:
        return LAVIDA
    if model_type not in ("llava_llada", "llava_llada_video", "llada"):
        raise unsupported("model_type", model_type, "lown runs LLaDA-V, LaViDa and VidLaDA only")
    if "d_model" in config:
        return LAVIDA
    is_video = re.search(
        r"vidlada|llada[_-]?video", f"{name} {architectures} {model_type}", re.IGNORECASE
    )
    return VIDLADA if is_video else LLADA_V
