"""The models known by name, and how a checkpoint's family is recognised."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.models.family import Family, unsupported
from lown_cli.models.lavida import LAVIDA, LAVIDA_FIM
from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.vidlada import VIDLADA

FAMILIES = {family.name: family for family in (LLADA_V, VIDLADA, LAVIDA, LAVIDA_FIM)}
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


def recognise(config: Mapping[str, Any], name: str, stated: str | None = None) -> Family:
    """The family of a checkpoint. `name` is the last part of its hub id or folder.

    Some siblings have the same config, so the name decides between them, unless a family is
    `stated`.
    """
    architectures, model_type = str(config.get("architectures")), config.get("model_type")
    if "dream" in f"{architectures} {model_type}".lower():
        raise LownError(f"{name} is built on Dream, whose backbone and prompt are not supported.")
    is_lavida = "LlavaLladaForMaskedDiffusion" in architectures
    if not is_lavida and model_type not in ("llava_llada", "llava_llada_video", "llada"):
        raise unsupported("model_type", model_type, "lown runs LLaDA-V, LaViDa and VidLaDA only")
    is_lavida = is_lavida or "d_model" in config
    if stated:
        if FAMILIES[stated].size_keys != (LAVIDA if is_lavida else LLADA_V).size_keys:
            raise LownError(f"{name} cannot run as --family {stated}: its config is another's.")
        return FAMILIES[stated]
    if is_lavida:
        if re.search(r"lavida.*lowres", name, re.IGNORECASE):
            raise LownError(
                f"By its name, {name} is LaViDa's unpooled low-resolution model, which is not "
                "supported. If it is not, give --family lavida."
            )
        return LAVIDA_FIM if re.search(r"(?<![a-z])fim(?![a-z])", name, re.IGNORECASE) else LAVIDA
    is_video = re.search(
        r"vidlada|llada[_-]?video", f"{name} {architectures} {model_type}", re.IGNORECASE
    )
    return VIDLADA if is_video else LLADA_V
