"""What differs between the model families, as data."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lown_cli.errors import LownError

MASK = "<|mdm_mask|>"
END_OF_TURN = "<|eot_id|>"
START_OF_TEXT = "<|startoftext|>"
END_OF_TEXT = "<|endoftext|>"
START_HEADER = "<|start_header_id|>"
END_HEADER = "<|end_header_id|>"
SPECIAL_TOKENS = (START_OF_TEXT, END_OF_TEXT, MASK, START_HEADER, END_HEADER, END_OF_TURN)

SHARED_CONFIG: Mapping[str, tuple[Any, ...]] = {
    "mm_projector_type": ("mlp2x_gelu",),
    "mm_patch_merge_type": ("spatial_unpad",),
    "mm_vision_select_feature": ("patch",),
    "mm_resampler_type": (None,),
    "mm_use_im_start_end": (False,),
    "rope_scaling": (None,),
    "quantization_config": (None,),
}


@dataclass(frozen=True)
class Family:
    name: str
    # The config's keys for width, mlp_width, layers, heads and key_value_heads.
    size_keys: Mapping[str, str]
    # The values that we can run, for keys that would change the arithmetic. A key may be absent.
    supported_config: Mapping[str, tuple[Any, ...]]
    # A backbone parameter's stored tensors; several are joined by rows. {} is the layer.
    tensor_names: Mapping[str, tuple[str, ...]]
    suppressed_tokens: tuple[str, ...]
    stops_at_end_of_turn: bool
    takes_video: bool
    # Halve the grid of every view of a still, and tile each image when there are several.
    pools_images: bool
    tiles_several_images: bool
    float32_rotary: bool
    # What presets append to ask for a direct answer, and for reasoning.
    direct_tag: str
    reasoning_tag: str
    sequence_limit: int
    gap_marker: int | None = None

    def check(self, config: Mapping[str, Any]) -> None:
        for key, supported in self.supported_config.items():
            if key in config and config[key] not in supported:
                wanted = " or ".join(json.dumps(value) for value in supported)
                raise unsupported(key, config[key], f"{self.name} runs only with {wanted}")


def unsupported(key: str, value: Any, reason: str) -> LownError:
    return LownError(f"Unsupported config.json: {key} is {json.dumps(value)}, but {reason}.")
