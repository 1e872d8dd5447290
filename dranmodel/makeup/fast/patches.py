"""From the aligned generator's gains to patches for images at their own size."""

from dranmodel.makeup.controls import Controls
from dranmodel.makeup.fast.transfer import TONED_PARTS, ImageGains
from dranmodel.makeup.pigments import BLACK_LEVEL
from dranmodel.makeup.regions import BROW_PARTS, LIP_PARTS
from dranmodel.photos.paste_gain import GainLayer, GainPatch
from dranmodel.regions.schemes import FACE

_SKIN_GAIN_PARTS = {"eyes": ("skin", "nose"), "skin": ("skin", "nose"), "cheeks": ("skin", "nose"), "brows": BROW_PARTS}


def create_gain_patches(gains: ImageGains, controls: Controls) -> list[GainPatch]:
    """One for each sample."""
    regions = controls.regions()
    skin_parts = [part for name in regions for part in _SKIN_GAIN_PARTS.get(name, ())]
    skin, lips, tone = (None if gain is None else gain.permute(0, 2, 3, 1).contiguous().cpu().numpy() for gain in gains)
    patches = []
    for index in range(len(gains.skin)):
        layers = []
        if tone is not None and "skin" in regions:
            protected = FACE.ids("left_eye", "right_eye", "mouth")
            layers.append(GainLayer(tone[index], FACE.ids(*TONED_PARTS), matte_except=protected))
        if skin is not None and skin_parts:
            layers.append(GainLayer(skin[index], FACE.ids(*skin_parts)))
        if lips is not None and "lips" in regions:
            layers.append(GainLayer(lips[index], FACE.ids(*LIP_PARTS), is_glossy=True))
        patches.append(GainPatch(layers, 255 * BLACK_LEVEL))
    return patches
