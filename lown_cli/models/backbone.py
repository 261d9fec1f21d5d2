"""A Llama-shaped backbone over packed rows. The caller says which rows attend to which."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lown_cli.models.config import Config

# Given a layer's number and its queries, keys and values (rows x heads x head width), returns
# what was attended to (rows x width). In the last layer it returns the output rows only.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class Block(nn.Module):
    """One layer, in two halves that hold no attention and so compile for any packing."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.attention_norm = nn.RMSNorm(config.width, config.norm_eps)
        self.qkv: nn.Module = nn.Linear(config.width, 3 * config.width, bias=False)
        self.out: nn.Module = nn.Linear(config.width, config.width, bias=False)
        self.mlp_norm = nn.RMSNorm(config.width, config.norm_eps)
        self.gate_up: nn.Module = nn.Linear(config.width, 2 * config.mlp_width, bias=False)
        self.down: nn.Module = nn.Linear(config.mlp_width, config.width, bias=False)

    def before_attention(self, x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
        qkv = self.qkv(self.attention_norm(x)).unflatten(1, (3, self.heads, -1))
        rotated = _rotate(qkv[:, :2], cos, sin)
        return rotated[:, 0], rotated[:, 1], qkv[:, 2]

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.out(attended)
        gate, up = self.gate_up(self.mlp_norm(x)).chunk(2, dim=1)
        return x + self.down(F.silu(gate).mul_(up))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Rotary embedding that pairs dimension j with j + half. `sin` has its first half negated."""
    first, second = x.chunk(2, dim=-1)
    return (x * cos).addcmul_(torch.cat([second, first], dim=-1), sin).to(x.dtype)


class Backbone(nn.Module):
    def __init__(self, config: Config, embedding_rows: int, head_rows: int) -> None:
        super().__init__()
        self.config, self.vocabulary = config, head_rows
        self.embedding = nn.Embedding(embedding_rows, config.width)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.RMSNorm(config.width, config.norm_eps)
        self.head = nn.Linear(config.width, head_rows, bias=False)
        self.before_attention: Callable[..., tuple[Tensor, ...]] = Block.before_attention
        self.after_attention: Callable[..., Tensor] = Block.after_attention

    def forward(self, x: Tensor, positions: Tensor, attend: Attend, outputs: Tensor) -> Tensor:
        """The normalised final state of the rows in `outputs`, ready for the head."""
        cos, sin = self.rotary(positions, x.dtype)
        for layer, block in enumerate(self.blocks):
            attended = attend(layer, *self.before_attention(block, x, cos, sin))
            if layer == len(self.blocks) - 1:
                x = x[outputs]
            x = self.after_attention(block, x, attended)
        return self.norm(x)

    def rotary(self, positions: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        head_width = self.config.width // self.config.heads
        exponents = torch.arange(0, head_width, 2, device=positions.device) / head_width
        angles = (positions[:, None] * (1.0 / self.config.rope_theta**exponents))[:, None, None]
        if self.config.family.float32_rotary:
            dtype = torch.float32
        cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
        return torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)
