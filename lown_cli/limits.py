"""Bounds on one record, set well above real use. docs/long-runs.md states them."""

LINE_BYTES = 16 * 2**20
PIXELS = 250_000_000
FRAME_PIXELS = 8192 * 8192
FRAMES = 512
IMAGES = 64
CHOICES = 26
ANSWER_LENGTH = 4096
MEDIA_SECONDS = 600
DECORD_SECONDS = 60
