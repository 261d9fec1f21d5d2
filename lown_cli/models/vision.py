"""The SigLIP tower and the projector into the backbone's width."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers.models.siglip.configuration_siglip import SiglipVisionConfig
from transformers.models.siglip.modeling_siglip import SiglipEncoder, SiglipVisionEmbeddings

from lown_cli.models.config import Config
from lown_cli.models.layout import Layout


@dataclass(frozen=True)
class TowerSize:
    width: int
    mlp_width: int
    layers: int
    patch: int


class Vision(nn.Module):
    def __init__(self, config: Config, size: TowerSize) -> None:
        super().__init__()
        siglip = SiglipVisionConfig(
            hidden_size=size.width,
            intermediate_size=size.mlp_width,
            num_hidden_layers=size.layers,
            num_attention_heads=config.tower_heads,
            image_size=config.tile,
            patch_size=size.patch,
            hidden_act="gelu_pytorch_tanh",
            layer_norm_eps=1e-6,
            attn_implementation="sdpa",
        )
        self.size = size
        self.layout = Layout(config, config.tile // size.patch)
        # SigLIP's final norm and pooling head are left out: no family uses them.
        self.embeddings = SiglipVisionEmbeddings(siglip)
        self.encoder = SiglipEncoder(siglip)
        self.projector = nn.Sequential(
            nn.Linear(size.width, config.width), nn.GELU(), nn.Linear(config.width, config.width)
        )
        self.newline = nn.Parameter(torch.zeros(config.width))

    def reset_positions(self) -> None:
        """Fills the one buffer that no checkpoint stores."""
        positions = torch.arange(self.layout.side**2, device=self.newline.device)
        self.embeddings.position_ids = positions[None]

    def tower(self, pixels: Tensor) -> Tensor:
        """From 8-bit views x height x width x 3 to views x patches x tower width."""
        normalised = (pixels.permute(0, 3, 1, 2).float() / 255 - 0.5) / 0.5
        # cuDNN would round a float32 convolution to TF32, and plan anew for each number of views.
        with torch.backends.cudnn.flags(enabled=False):
            patches = self.embeddings(normalised)
        return self.encoder(inputs_embeds=patches).last_hidden_state
