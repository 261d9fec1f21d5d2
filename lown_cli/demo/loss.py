"""What the demo model's training minimises."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lown_cli.demo.batches import Batch
from lown_cli.demo.sights import arrange
from lown_cli.models.network import Network


class Loss(nn.Module):
    """The masked words' loss, and for options also a loss on each step towards the letter.

    From the letter alone a tiny model learns that late. So before the last layer each option must
    know its letter and the first slot its answer, and then one head must look at the right option.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.probe = nn.Linear(network.config.width, network.backbone.head.out_features)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        backbone, rows = self.network.backbone, self._rows(batch)
        count, length = batch.targets.shape
        key_bias = batch.key_bias[:, None, None]
        losses = {}

        def attend(layer: int, *qkv: Tensor) -> Tensor:
            q, k, v = (part.unflatten(0, (count, -1)).transpose(1, 2) for part in qkv)
            is_last = layer == self.network.config.layers - 1
            if is_last:
                q = q[:, :, -length:]
            scores = (q / math.sqrt(q.shape[-1])) @ k.mT + key_bias.to(q.dtype)
            if is_last and batch.texts[0].clues:
                losses.update(self._steps_to_letter(batch, scores[:, 0, 0], v.transpose(1, 2)))
            return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2).flatten(0, 1)

        outputs = torch.arange(count * rows.shape[1]).view(count, -1)[:, -length:].flatten()
        hidden = backbone(rows.flatten(0, 1), batch.positions.flatten(), attend, outputs)
        words = F.cross_entropy(backbone.head(hidden), batch.targets.flatten(), reduction="none")
        name = "letter" if losses else "words"
        return losses | {name: (words * batch.weights.flatten()).sum() / batch.weights.sum()}

    def _rows(self, batch: Batch) -> Tensor:
        vision, text = self.network.vision, self.network.backbone.embedding(batch.tokens)
        if batch.pixels is None:
            return text
        features = vision.projector(vision.tower(batch.pixels.flatten(0, 1)))
        features = features.unflatten(0, (len(text), -1))
        visual = arrange(features, batch.picture, vision.layout, vision.newline)
        visual = visual.take_along_dim(batch.kept_rows[..., None], dim=1)
        return torch.cat([visual.to(text.dtype), text], dim=1)

    def _steps_to_letter(self, batch: Batch, scores: Tensor, values: Tensor) -> dict[str, Tensor]:
        texts = batch.texts
        examples, rows, clues = torch.tensor(
            [(number, *clue) for number, text in enumerate(texts) for clue in text.clues.items()]
        ).T
        known = F.cross_entropy(
            self.probe(values[examples, rows].flatten(1)), clues, reduction="none"
        )
        is_slot = rows == -batch.targets.shape[1]
        right_rows = torch.tensor([text.right_row for text in texts]) + scores.shape[1]
        steps = {
            "answer": known[is_slot].mean(),
            "binding": known[~is_slot].mean(),
            "looking": F.cross_entropy(scores, right_rows),
        }
        return {name: 0.5 * loss for name, loss in steps.items()}
