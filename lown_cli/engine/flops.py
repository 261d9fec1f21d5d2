"""Counts floating-point operations: as the paper does, and as the engine really spends them."""

from dataclasses import dataclass

from lown_cli.models.network import Network


@dataclass(frozen=True)
class Cost:
    layers: int
    width: int
    mlp_width: int
    vocabulary: int

    @classmethod
    def of(cls, network: Network) -> "Cost":
        config = network.config
        return cls(config.layers, config.width, config.mlp_width, network.backbone.vocabulary)

    def reported(self, rows: int, keys: int, slots: int) -> int:
        """The paper's figure: every layer on every row, and the head on `slots` rows."""
        return self.layers * self._layer(rows, rows, keys) + self._head(slots)

    def executed(self, rows: int, keys: int, open_slots: int) -> int:
        """The last layer and the head run on open slots only."""
        last = self._layer(rows, open_slots, keys) + self._head(open_slots)
        return (self.layers - 1) * self._layer(rows, rows, keys) + last

    def _layer(self, rows: int, queries: int, keys: int) -> int:
        d = self.width
        return 6 * rows * d * d + queries * (2 * d * d + 4 * keys * d + 6 * d * self.mlp_width)

    def _head(self, slots: int) -> int:
        return 2 * slots * self.width * self.vocabulary


def view_flops(network: Network) -> int:
    """One view through the tower and the projector. Results leave this out, as the paper does."""
    size, patches = network.vision.size, network.vision.layout.side**2
    c, d = size.width, network.config.width
    layer = 8 * c * c + 4 * patches * c + 4 * c * size.mlp_width
    return patches * (6 * size.patch**2 * c + size.layers * layer + 2 * c * d + 2 * d * d)
