"""The decoder that a run's settings name."""

from lown_cli.decoding.baseline import baseline
from lown_cli.decoding.blind import at_random, periodic
from lown_cli.decoding.klass import klass
from lown_cli.decoding.lown import lown
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.routing_only import routing_only
from lown_cli.decoding.slots import Slots
from lown_cli.decoding.threshold import threshold
from lown_cli.settings import Settings


def start_decoder(settings: Settings, slots: Slots, item_digest: bytes) -> Decoder:
    """`item_digest` stands for the item's pixels and prompt, and seeds its random choices."""
    own = settings.method
    match settings.decoder:
        case "lown":
            return lown(slots, own.get("factor"))
        case "baseline":
            return baseline(slots)
        case "klass":
            return klass(slots, own["confidence"], own["divergence"], own["history"])
        case "threshold":
            return threshold(slots, own["factor"])
        case "periodic":
            return periodic(slots, own["period"])
        case "random":
            return at_random(slots, own["rate"], b"%d:%b" % (own["seed"], item_digest))
        case "routing-only":
            return routing_only(slots)
    raise ValueError(settings.decoder)
