"""Reads a checkpoint's config.json, and refuses what we would run wrongly."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lown_cli.models.catalog import recognise
from lown_cli.models.family import Family, unsupported

DTYPE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2}


@dataclass(frozen=True)
class Config:
    family: Family
    width: int
    mlp_width: int
    layers: int
    heads: int
    rope_theta: float
    norm_eps: float
    dtype: str
    # Canvas sizes, as (width, height), on which a still may be tiled.
    pinpoints: tuple[tuple[int, int], ...]
    # A tiled still is shrunk to about this many tiles' worth of rows.
    tile_budget: int | None
    pooling: str
    sequence_limit: int
    # A small model sets these three under the config's "lown" key.
    tower_heads: int = 16
    answer_length: int | None = None
    notice: str | None = None

    @property
    def tile(self) -> int:
        return math.gcd(*(side for pinpoint in self.pinpoints for side in pinpoint))


def read_config(raw: Mapping[str, Any], name: str, stated_family: str | None = None) -> Config:
    family = recognise(raw, name, stated_family)
    family.check(raw)
    keys = family.size_keys
    sizes = {size: _positive(raw, keys[size]) for size in ("width", "mlp_width", "layers", "heads")}
    key_value_heads = raw.get(keys["key_value_heads"])
    if key_value_heads not in (None, sizes["heads"]):
        raise unsupported(
            keys["key_value_heads"], key_value_heads, f"it must equal {keys['heads']}"
        )
    if sizes["width"] % (2 * sizes["heads"]):
        raise unsupported(keys["heads"], sizes["heads"], "each head needs an even width")
    dtype_key = "dtype" if "dtype" in raw else "torch_dtype"
    dtype = raw.get(dtype_key) or "bfloat16"
    if dtype not in tuple(DTYPE_BYTES):
        raise unsupported(dtype_key, dtype, f"it must be one of {', '.join(DTYPE_BYTES)}")
    own = raw.get("lown", {})
    return Config(
        family=family,
        **sizes,
        rope_theta=_positive(raw, "rope_theta", float),
        norm_eps=_positive(raw, "rms_norm_eps", float),
        dtype=dtype,
        pinpoints=_pinpoints(raw.get("image_grid_pinpoints")),
        tile_budget=_tile_budget(raw.get("image_aspect_ratio")),
        pooling=raw.get("mm_spatial_pool_mode", "bilinear") if family.pools_images else "bilinear",
        sequence_limit=_positive(raw, "tokenizer_model_max_length", default=family.sequence_limit),
        tower_heads=own.get("tower_heads", Config.tower_heads),
        answer_length=own.get("answer_length"),
        notice=own.get("notice"),
    )


def _positive(raw: Mapping[str, Any], key: str, kind: type = int, default: Any = None) -> Any:
    value = default if raw.get(key) is None else raw[key]
    if type(value) not in (int, kind) or value <= 0:
        raise unsupported(key, value, "it must be a positive number")
    return value


def _pinpoints(value: Any) -> tuple[tuple[int, int], ...]:
    def is_size(pair: Any) -> bool:
        match pair:
            case [int(width), int(height)]:
                return width > 0 and height > 0
        return False

    if not isinstance(value, list) or not value or not all(map(is_size, value)):
        raise unsupported("image_grid_pinpoints", value, "it must list [width, height] pairs")
    return tuple((width, height) for width, height in value)


def _tile_budget(aspect_ratio: Any) -> int | None:
    match = re.fullmatch(r"anyres(?:_max_([1-9]\d*))?", str(aspect_ratio))
    if not match:
        raise unsupported("image_aspect_ratio", aspect_ratio, "it must be anyres or anyres_max_N")
    return int(match[1]) if match[1] else None
