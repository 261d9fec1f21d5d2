"""Converting HDR and wide-gamut colour, as named by ITU-T H.273's code points, to sRGB.

FFmpeg's scaler either clips the highlights or dims the whole picture, and PyAV's wheels lack
zscale. So the standards' formulas fill a table here, and Pillow applies it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Colours = NDArray[np.float64]

_LINEAR, _PQ, _HLG = 8, 16, 18
_UNSPECIFIED, _BT2020, _DCI_P3, _DISPLAY_P3 = 2, 9, 11, 12
_FROM_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0982))
# In linear light. The primaries of SD and HD video are too close to sRGB's to convert.
_TO_SRGB = {
    _BT2020: ((1.6605, -0.5876, -0.0729), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1188)),
    _DCI_P3: _FROM_P3,
    _DISPLAY_P3: _FROM_P3,
}
# BT.2408's white paper on an HDR screen, and the screen that HLG is mastered for, in cd/m².
_WHITE_NITS, _HLG_NITS = 203, 1000
# Light up to this share of white is kept as it is. All that is brighter shares the rest.
_KNEE = 0.6
_TABLE_SIDE = 65


class ColourCodes(NamedTuple):
    primaries: int
    transfer: int

    @property
    def need_converting(self) -> bool:
        return self.transfer in (_LINEAR, _PQ, _HLG) or self.primaries in _TO_SRGB

    def to_srgb(self, image: Image.Image) -> Image.Image:
        """Convert an RGB image."""
        return image.filter(_table(self))


@lru_cache(maxsize=4)
def _table(codes: ColourCodes) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 1, _TABLE_SIDE)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    light = _light(np.stack([red, green, blue], axis=-1), codes.transfer)
    is_hdr = codes.transfer in (_PQ, _HLG)
    primaries = _BT2020 if is_hdr and codes.primaries == _UNSPECIFIED else codes.primaries
    light = np.maximum(light @ np.transpose(_TO_SRGB.get(primaries, np.eye(3))), 0)
    # HDR becomes the signal that an SDR camera would have recorded, which is BT.1886's.
    signal = _rolled_off(light) ** (1 / 2.4) if is_hdr else _srgb_signal(np.minimum(light, 1))
    return ImageFilter.Color3DLUT(_TABLE_SIDE, signal.astype(np.float32))


def _light(signal: Colours, transfer: int) -> Colours:
    """Linear light, where 1 is white. The constants of PQ and HLG are BT.2100's."""
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return ratio ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        # The screen's gamma goes on each channel, as in zscale, not on the luminance.
        return scene**1.2 * _HLG_NITS / _WHITE_NITS
    if transfer == _LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _srgb_signal(light: Colours) -> Colours:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _rolled_off(light: Colours) -> Colours:
    """Bend highlights towards white, so that they keep their detail."""
    excess = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    return np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
