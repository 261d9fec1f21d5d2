"""LaViDa: LLaDA's own tensor names, pooled tiles, and an answer that fills every slot."""

from dataclasses import replace

from lown_cli.models.family import MASK, SHARED_CONFIG, Family

_BLOCK = "model.transformer.blocks.{}."

LAVIDA = Family(
    name="lavida",
    size_keys={
        "width": "d_model",
        "mlp_width": "mlp_hidden_size",
        "layers": "n_layers",
        "heads": "n_heads",
        "key_value_heads": "n_kv_heads",
    },
    supported_config={
        **SHARED_CONFIG,
        # The low-resolution sibling differs here, and turns pooling off outside its config.
        "image_aspect_ratio": ("anyres",),
        "mm_spatial_pool_mode": ("bilinear", "average", "max"),
        "activation_type": ("silu",),
        "block_type": ("llama",),
        "layer_norm_type": ("rms",),
        "layer_norm_with_affine": (True,),
        "rope": (True,),
        "rope_full_precision": (True,),
        "clip_qkv": (None,),
        **dict.fromkeys(
            (
                "alibi",
                "attention_layer_norm",
                "bias_for_layer_norm",
                "include_bias",
                "include_qkv_bias",
                "input_emb_norm",
                "multi_query_attention",
                "scale_logits",
                "weight_tying",
            ),
            (False, None),
        ),
    },
    tensor_names={
        "embedding.weight": ("model.transformer.wte.weight",),
        "blocks.{}.attention_norm.weight": (_BLOCK + "attn_norm.weight",),
        "blocks.{}.qkv.weight": tuple(f"{_BLOCK}{part}_proj.weight" for part in "qkv"),
        "blocks.{}.out.weight": (_BLOCK + "attn_out.weight",),
        "blocks.{}.mlp_norm.weight": (_BLOCK + "ff_norm.weight",),
        "blocks.{}.gate_up.weight": (_BLOCK + "ff_proj.weight", _BLOCK + "up_proj.weight"),
        "blocks.{}.down.weight": (_BLOCK + "ff_out.weight",),
        "norm.weight": ("model.transformer.ln_f.weight",),
        "head.weight": ("model.transformer.ff_out.weight",),
    },
    suppressed_tokens=(MASK,),
    stops_at_end_of_turn=False,
    takes_video=False,
    pools_images=True,
    tiles_several_images=True,
    float32_rotary=True,
    direct_tag="",
    reasoning_tag="",
    sequence_limit=4096,
)

# The sibling that was trained to fill gaps, and to end one early when this marker follows it.
LAVIDA_FIM = replace(LAVIDA, name="lavida-fim", gap_marker=126085)
