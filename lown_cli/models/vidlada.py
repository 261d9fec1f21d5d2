"""VidLaDA: LLaDA-V tuned on video. The same weights give the same numbers as either family."""

from dataclasses import replace

from lown_cli.models.llada_v import LLADA_V

VIDLADA = replace(
    LLADA_V,
    name="vidlada",
    # Its authors lay frames out as a grid whatever the config says.
    supported_config={
        key: values
        for key, values in LLADA_V.supported_config.items()
        if key != "mm_newline_position"
    },
    direct_tag="/no_think",
    reasoning_tag="/think",
    sequence_limit=32768,
)
