"""Draw a face and its mask. The head's centre is the origin, its chin is at y = 1, and x runs to the right."""

from dataclasses import replace

import numpy as np

from dranmodel.regions.schemes import FACE
from stages.demo.canvas import Canvas, ellipse, lens, mix, rectangle, shade
from stages.demo.people import Expression, Look, Person, Shot

_SIDES = {"left": 1, "right": -1}  # The person's left is on the right of the picture.
_SKIN = ("skin", "nose")
_EYE_LINE, _MOUTH_LINE = -0.1, 0.57
_WHITE, _INK, _GOLD = (244, 242, 238), (24, 18, 22), (232, 192, 70)


def draw_face(
    person: Person, shot: Shot, look: Look | None, width: int, height: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    canvas = Canvas(height or width, width, shot.view, FACE)
    years = float(np.clip((shot.age - 18) / 45, 0, 1))
    person = replace(person, hair=mix(person.hair, (205, 205, 208), years**1.5))
    canvas.fill(ellipse(0, 0, 19, 19), shot.background, "background")
    _body(canvas, person)
    _head(canvas, person, shot)
    _wrinkles(canvas, person, shot.turn, years)
    for side, sign in _SIDES.items():
        x = shot.turn + sign * person.eye_spacing
        canvas.fill(ellipse(x, _EYE_LINE - 0.03, 0.2, 0.12), shade(person.skin, 0.72), None, 0.6, 0.04, _SKIN)
        if look is not None:
            canvas.fill(ellipse(x + sign * 0.1, 0.27, 0.17, 0.12), (226, 70, 100), None, look.blush, 0.07, _SKIN)
            _eye_makeup(canvas, look, x, sign, person.eye_size)
        _eye(canvas, person, shot.expression, x, side)
    _mouth(canvas, person, shot, look)
    _fringe(canvas, person)
    _accessories(canvas, person, shot.turn)
    return np.asarray(canvas.picture), canvas.mask


def _body(canvas: Canvas, person: Person) -> None:
    length = person.hair_length
    canvas.fill(
        ellipse(0, length / 2 - 0.4, person.face_width + 0.2, 0.82 + length / 2), shade(person.hair, 0.85), "hair"
    )
    canvas.fill(ellipse(0, 2.6, 1.6, 1.43), person.clothing, "clothing")
    canvas.fill(ellipse(0, 0.85, 0.42, 0.62), shade(person.skin, 0.92), "neck")
    canvas.fill(ellipse(0, 0.72, 0.5, 0.38), shade(person.skin, 0.6), opacity=0.5, blur=0.05, within=["neck"])


def _head(canvas: Canvas, person: Person, shot: Shot) -> None:
    skin, width = person.skin, person.face_width
    for side, sign in _SIDES.items():
        canvas.fill(ellipse(sign * width, 0.05, 0.11, 0.2), shade(skin, 0.95), f"{side}_ear")
        canvas.fill(ellipse(sign * (width + 0.02), 0.05, 0.045, 0.11), shade(skin, 0.78), blur=0.015)
    outline = ellipse(0, 0, width, 1)
    outline[:, 0] *= 1 - 0.18 * person.jaw * outline[:, 1].clip(0)
    canvas.fill(outline, skin, "skin")
    x = 1.5 * shot.turn
    canvas.fill([(x - 0.05, -0.08), (x + 0.05, -0.08), (x + 0.14, 0.3), (x, 0.36), (x - 0.14, 0.3)], skin, "nose")
    canvas.fill(
        ellipse(-np.sign(shot.light), 0.1, 0.5, 1.2), shade(skin, 0.7), None, 0.5 * abs(shot.light), 0.12, _SKIN
    )
    canvas.fill(lens(x, 0.32, 0.14, 0, 0.05, bend=0.04), shade(skin, 0.66), opacity=0.8, blur=0.012)
    canvas.fill(ellipse(x, 0.14, 0.03, 0.14), mix(skin, _WHITE, 0.35), opacity=0.6, blur=0.02)


def _eye_makeup(canvas: Canvas, look: Look, x: float, outward: int, size: float) -> None:
    def dab(shape: np.ndarray, colour: tuple[float, float, float], blur: float = 0.012) -> None:
        canvas.fill(shape, colour, opacity=0.9, blur=blur, within=["skin"])

    y = _EYE_LINE
    dab(ellipse(x + outward * 0.02, y - 0.04, 0.235 * size, 0.15 * size), look.shadow, blur=0.02)
    if look.pattern == "two_tone":
        dab(ellipse(x + outward * 0.13, y - 0.06, 0.12, 0.12), look.accent)
    elif look.pattern == "banded":
        dab(lens(x, y - 0.11, 0.2, 0.08, 0, bend=-0.06), look.accent)
    elif look.pattern == "spotted":
        for along in (-0.14, 0, 0.14):
            dab(ellipse(x + along, y - 0.14 + 2 * along**2, 0.04, 0.04), look.accent, blur=0.005)
    dab(
        lens(x + outward * 0.02 * look.liner, y, (0.17 + 0.04 * look.liner) * size, 0.085 + 0.03 * look.liner, 0.03),
        _INK,
        0,
    )


def _wrinkles(canvas: Canvas, person: Person, x: float, years: float) -> None:
    lines = [lens(x, y, 0.36, 0.045, 0, bend=-0.02) for y in (-0.5, -0.62)]
    for sign in _SIDES.values():
        lines.append(lens(x + sign * person.eye_spacing, 0.04, 0.15, -0.01, 0.06))
        lines.append(
            np.array([(x + sign * across, y) for across, y in ((0.18, 0.3), (0.38, 0.5), (0.41, 0.68), (0.31, 0.51))])
        )
    for line in lines if years > 0.1 else ():
        canvas.fill(line, shade(person.skin, 0.45), opacity=years, blur=0.008, within=["skin"])


def _eye(canvas: Canvas, person: Person, expression: Expression, x: float, side: str) -> None:
    y, size, eye = _EYE_LINE, person.eye_size, f"{side}_eye"
    top, bottom = 0.07 * size * expression.eyes_open, 0.055 * size * expression.eyes_open
    canvas.fill(lens(x, y, 0.165 * size, top + 0.015, bottom), shade(person.skin, 0.45))
    canvas.fill(lens(x, y, 0.15 * size, top, bottom), _WHITE, eye)
    canvas.fill(ellipse(x, y - 0.005, 0.062, 0.062), person.iris, within=[eye])
    canvas.fill(ellipse(x, y - 0.005, 0.026, 0.026), _INK, within=[eye])
    brow = lens(x, y - 0.26 - 0.06 * expression.brow_lift, 0.19, 0.05, 0.035 * (person.male + person.bold), bend=-0.035)
    brow[:, 1] -= 0.3 * expression.frown * _SIDES[side] * (brow[:, 0] - x)
    canvas.fill(brow, _INK if person.bold else shade(person.hair, 0.7), f"{side}_brow")


def _mouth(canvas: Canvas, person: Person, shot: Shot, look: Look | None) -> None:
    expression, height = shot.expression, person.lip_height * (0.75 if person.male else 1)
    x, y, width = shot.turn, _MOUTH_LINE, person.mouth_width + 0.03 * expression.smile
    bend, gap = 0.05 * expression.smile, 0.07 * expression.mouth_open
    colour = person.lips if look is None else look.lipstick
    if person.bold:
        width, colour = 1.25 * width, mix(colour, (185, 30, 50), 0.8)

    def arcs(share: float, top: float, bottom: float) -> np.ndarray:
        shape = lens(x, y, share * width, top, bottom, share**2 * bend)
        shape[:, 1] -= 0.22 * expression.smirk * (shape[:, 0] - x)
        return shape

    if person.beard:
        canvas.fill(ellipse(x, 0.85, 0.62, 0.46), mix(person.hair, _INK, 0.7), None, 0.85, 0.04, ["skin"])
    canvas.fill(arcs(1, 0, gap + 1.25 * height), colour, "lower_lip")
    canvas.fill(arcs(1, height, 0), shade(colour, 0.86), "upper_lip")
    canvas.fill(ellipse(x, y + gap + 0.6 * height, 0.1, 0.018), _WHITE, None, 0.25, 0.015, ["lower_lip"])
    if gap > 0.015:
        canvas.fill(arcs(0.8, 0, gap), (60, 20, 26), "mouth")
        canvas.fill(arcs(0.8, 0, min(gap, 0.06)), _WHITE)
    else:
        canvas.fill(arcs(0.95, 0, 0.006), shade(colour, 0.5), opacity=0.7)


def _accessories(canvas: Canvas, person: Person, turn: float) -> None:
    if person.glasses:
        for sign in _SIDES.values():
            outer, inner = (
                ellipse(turn + sign * person.eye_spacing, _EYE_LINE + 0.02, r + 0.07, r) for r in (0.2, 0.16)
            )
            canvas.fill(np.concatenate([outer, outer[:1], inner[:1], inner[::-1]]), _INK, "glasses")
        canvas.fill(rectangle(turn - 0.1, -0.15, turn + 0.1, -0.11), _INK, "glasses")
    if person.hat:
        canvas.fill(
            lens(0, -0.72, person.face_width + 0.22, 0.62, -0.06, bend=-0.1), shade(person.clothing, 1.2), "hat"
        )
    if person.jewellery:
        canvas.fill(lens(0, 1.12, 0.4, -0.16, 0.22), _GOLD, "necklace")
        for sign in _SIDES.values():
            canvas.fill(ellipse(sign * (person.face_width + 0.05), 0.33, 0.06, 0.09), _GOLD, "earring")


def _fringe(canvas: Canvas, person: Person) -> None:
    width = person.face_width + 0.04
    crown = ellipse(0, -0.25, width + 0.06, 0.92)[24:]
    along = np.linspace(1, -1, 25)
    from_parting = np.interp(along, (-1, person.parting, 1), (1, 0, 1))
    hairline = np.stack([width * along, -0.78 + 0.62 * from_parting**2.2], axis=1)
    canvas.fill(np.concatenate([crown, hairline]), person.hair, "hair")
