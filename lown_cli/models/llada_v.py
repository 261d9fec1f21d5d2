"""LLaDA-V: Llama's tensor names, unpooled tiles, and an answer that ends at its stop token."""

from lown_cli.models.family import (
    END_HEADER,
    END_OF_TEXT,
    MASK,
    SHARED_CONFIG,
    START_HEADER,
    START_OF_TEXT,
    Family,
)

_LAYER = "model.layers.{}."

LLADA_V = Family(
    name="llada-v",
    size_keys={
        "width": "hidden_size",
        "mlp_width": "intermediate_size",
        "layers": "num_hidden_layers",
        "heads": "num_attention_heads",
        "key_value_heads": "num_key_value_heads",
    },
    supported_config={
        **SHARED_CONFIG,
        "hidden_act": ("silu",),
        "attention_bias": (False,),
        "tie_word_embeddings": (False,),
        "mm_newline_position": ("grid",),
    },
    tensor_names={
        "embedding.weight": ("model.embed_tokens.weight",),
        "blocks.{}.attention_norm.weight": (_LAYER + "input_layernorm.weight",),
        "blocks.{}.qkv.weight": tuple(f"{_LAYER}self_attn.{part}_proj.weight" for part in "qkv"),
        "blocks.{}.out.weight": (_LAYER + "self_attn.o_proj.weight",),
        "blocks.{}.mlp_norm.weight": (_LAYER + "post_attention_layernorm.weight",),
        "blocks.{}.gate_up.weight": (
            _LAYER + "mlp.gate_proj.weight",
            _LAYER + "mlp.up_proj.weight",
        ),
        "blocks.{}.down.weight": (_LAYER + "mlp.down_proj.weight",),
        "norm.weight": ("model.norm.weight",),
        "head.weight": ("lm_head.weight",),
    },
    suppressed_tokens=(MASK, START_OF_TEXT, END_OF_TEXT, START_HEADER, END_HEADER),
    stops_at_end_of_turn=True,
    takes_video=True,
    pools_images=False,
    tiles_several_images=False,
    float32_rotary=False,
    direct_tag=" /no_think",
    reasoning_tag=" /think",
    sequence_limit=16384,
)
