"""Random people, looks and poses. Any person can wear any look, which gives exact targets."""

import colorsys
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stages.demo.canvas import Colour, mix, shade

_SKIN_TONES = np.array([(250, 222, 200), (232, 188, 152), (198, 144, 104), (146, 98, 66), (98, 64, 46)])
_HAIR = [(28, 24, 26), (62, 42, 30), (112, 72, 40), (206, 168, 98), (150, 62, 32)]
_IRISES = [(70, 44, 26), (40, 28, 22), (70, 112, 152), (78, 116, 74)]
PATTERNS = ("plain", "two_tone", "banded", "spotted")


def random_colour(rng: np.random.Generator, *hue_saturation_value: tuple[float, float]) -> Colour:
    hue, saturation, value = (rng.uniform(*bounds) for bounds in hue_saturation_value)
    return shade(colorsys.hsv_to_rgb(hue % 1, saturation, value), 255)


@dataclass(frozen=True)
class Person:
    skin: Colour
    lips: Colour
    hair: Colour
    iris: Colour
    bold: bool  # Heavy dark brows and a strong mouth, which show in a small picture
    clothing: Colour
    face_width: float
    jaw: float  # 0 is round, 1 pointed
    eye_spacing: float
    eye_size: float
    mouth_width: float
    lip_height: float
    hair_length: float
    parting: float
    male: bool
    beard: bool
    glasses: bool
    hat: bool
    jewellery: bool

    @classmethod
    def random(cls, rng: np.random.Generator, men: float = 0, accessories: float = 0) -> "Person":
        """`men` is the chance of a man, and `accessories` that of each accessory."""
        tone = rng.uniform(0, len(_SKIN_TONES) - 1)
        red, green, blue = (np.interp(tone, range(len(_SKIN_TONES)), c) + rng.normal(0, 3) for c in _SKIN_TONES.T)
        male, extras = bool(rng.random() < men), rng.random(3) < accessories
        return cls(
            skin=(red, green, blue),
            lips=mix(shade((red, green, blue), 0.85), (170, 84, 88), 0.3),
            hair=shade(_HAIR[rng.integers(len(_HAIR))], rng.uniform(0.8, 1.15)),
            iris=_IRISES[rng.integers(len(_IRISES))],
            clothing=random_colour(rng, (0, 1), (0.2, 0.7), (0.25, 0.8)),
            face_width=rng.uniform(0.74, 0.84),
            jaw=rng.uniform(0.2, 1),
            eye_spacing=rng.uniform(0.33, 0.37),
            eye_size=rng.uniform(0.9, 1.1),
            mouth_width=rng.uniform(0.25, 0.31),
            lip_height=rng.uniform(0.085, 0.11),
            hair_length=rng.uniform(0, 0.1) if male else rng.uniform(0.4, 1.5),
            parting=rng.uniform(-0.4, 0.4),
            male=male,
            beard=male,
            bold=False,
            glasses=bool(extras[0]),
            hat=bool(extras[1]),
            jewellery=bool(extras[2]),
        )


@dataclass(frozen=True)
class Look:
    lipstick: Colour
    shadow: Colour
    accent: Colour
    pattern: str
    liner: float
    blush: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Look":
        return cls(
            lipstick=random_colour(rng, (0.76, 1.05), (0.6, 0.95), (0.4, 0.95)),
            shadow=random_colour(rng, (0.3, 1.0), (0.55, 0.9), (0.45, 0.9)),
            accent=random_colour(rng, (0, 1), (0.5, 0.9), (0.75, 1)),
            pattern=PATTERNS[rng.integers(len(PATTERNS))],
            liner=rng.uniform(0, 1),
            blush=rng.uniform(0, 0.35),
        )


class Expression(NamedTuple):
    smile: float = 0
    mouth_open: float = 0
    smirk: float = 0
    eyes_open: float = 1
    brow_lift: float = 0
    frown: float = 0  # Lowers the brows' inner ends; negative raises them


# Overacted, so that they show at 64 pixels.
EXPRESSIONS = {
    "angry": Expression(smile=-0.7, eyes_open=0.75, brow_lift=-0.6, frown=1.6),
    "contemptuous": Expression(smile=0.3, smirk=1.5, eyes_open=0.85),
    "disgusted": Expression(smile=-1.8, mouth_open=1.1, eyes_open=0.55, brow_lift=-0.8, frown=0.8),
    "fearful": Expression(smile=-1.2, mouth_open=1.8, eyes_open=1.6, brow_lift=0.7, frown=-1.4),
    "happy": Expression(smile=2.6, mouth_open=1.8, eyes_open=0.85),
    "neutral": Expression(),
    "sad": Expression(smile=-2.2, eyes_open=0.8, frown=-1.6),
    "surprised": Expression(smile=-0.6, mouth_open=3.2, eyes_open=1.8, brow_lift=1.8),
}


@dataclass(frozen=True)
class Shot:
    """One photo's circumstances."""

    background: Colour
    view: np.ndarray  # To shares of the picture's width
    turn: float
    light: float  # From the picture's left (-1) to its right (1)
    expression: Expression
    age: int = 20

    @classmethod
    def random(cls, rng: np.random.Generator, zoom: float = 1, drop: float = 0) -> "Shot":
        """By default the face fills a square, as in MT. `drop` moves it down."""
        scale, roll = zoom * rng.uniform(0.34, 0.39), rng.normal(0, 0.06)
        cos, sin = scale * math.cos(roll), scale * math.sin(roll)
        return cls(
            background=random_colour(rng, (0, 1), (0.03, 0.3), (0.55, 0.95)),
            view=np.array([[cos, -sin, rng.uniform(0.47, 0.53)], [sin, cos, drop + rng.uniform(0.45, 0.5)]]),
            turn=rng.uniform(-0.06, 0.06),
            light=rng.uniform(-1, 1),
            expression=Expression(smile=rng.uniform(-0.2, 1), mouth_open=max(0, rng.uniform(-1, 1))),
        )
