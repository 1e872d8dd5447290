"""Draw a street and its mask. The picture is 2 wide and 1 high."""

import numpy as np

from dranmodel.regions.schemes import STREET
from stages.demo.canvas import Canvas, ellipse, mix, rectangle, shade
from stages.demo.people import random_colour

_TYRE, _GLASS = (22, 22, 24), (150, 180, 200)


def draw_street(rng: np.random.Generator, height: int) -> tuple[np.ndarray, np.ndarray]:
    canvas = Canvas(height, 2 * height, np.array([[0.5, 0, 0], [0, 0.5, 0]]), STREET)
    horizon, centre = rng.uniform(0.48, 0.56), rng.uniform(0.8, 1.2)
    sky, road = (
        random_colour(rng, (0.5, 0.75), (0.1, 0.7), (0.6, 1)),
        random_colour(rng, (0, 1), (0, 0.2), (0.25, 0.55)),
    )
    canvas.fill(rectangle(-1, -1, 3, 2), sky, "sky")
    canvas.fill(rectangle(-1, horizon - 0.15, 3, 2), mix(sky, (255, 235, 210), 0.6), blur=0.08)
    _buildings(canvas, rng, horizon, centre)
    canvas.fill(rectangle(-1, horizon, 3, 2), random_colour(rng, (0.15, 0.35), (0.3, 0.7), (0.4, 0.7)), "terrain")
    for half_width, colour, region in ((1.7, mix(road, (220, 210, 195), 0.6), "sidewalk"), (1.05, road, "road")):
        far = 0.07 * half_width
        corners = [(centre - far, horizon), (centre + far, horizon), (1 + half_width, 1), (1 - half_width, 1)]
        canvas.fill(corners, colour, region)
    for near in (0.15, 0.4, 0.72):
        x, y = centre + (1 - centre) * near, horizon + (1 - horizon) * near
        canvas.fill(rectangle(x - 0.02 * near, y, x + 0.02 * near, y + 0.12 * near), (235, 235, 225))

    leaves = random_colour(rng, (0.08, 0.38), (0.5, 0.85), (0.3, 0.65))
    for near in np.sort(rng.uniform(0.12, 0.75, 8)):  # Far things first
        side, y = rng.choice([-1, 1]), horizon + (1 - horizon) * near
        middle = centre + (1 - centre) * near
        match rng.integers(4):
            case 0:
                _tree(canvas, middle + side * (0.15 + 1.75 * near), y, near, leaves)
            case 1:
                _sign(canvas, middle + side * (0.1 + 1.1 * near), y, near)
            case 2:
                _walker(canvas, rng, middle + side * (0.1 + 1.3 * near), y, near)
            case _:
                _car(canvas, rng, middle + side * 0.55 * near, y, near)
    canvas.fill(ellipse(1, 1.04, 0.7, 0.09), (30, 32, 38), "ego_vehicle")
    return np.asarray(canvas.picture), canvas.mask


def _buildings(canvas: Canvas, rng: np.random.Generator, horizon: float, centre: float) -> None:
    wall, left = random_colour(rng, (0.95, 1.15), (0.1, 0.55), (0.45, 0.85)), 0.0
    while left < 2:
        right = left + rng.uniform(0.16, 0.32)
        top = horizon - rng.uniform(0.08, 0.16) - 0.32 * abs((left + right) / 2 - centre)
        canvas.fill(rectangle(left, top, right, horizon), shade(wall, rng.uniform(0.8, 1.1)), "building")
        for x in np.arange(left + 0.03, right - 0.05, 0.07):
            for y in np.arange(top + 0.03, horizon - 0.06, 0.08):
                canvas.fill(rectangle(x, y, x + 0.035, y + 0.04), shade(_GLASS, 0.5))
        left = right


def _tree(canvas: Canvas, x: float, y: float, size: float, leaves: tuple[float, float, float]) -> None:
    canvas.fill(rectangle(x - 0.03 * size, y - 0.5 * size, x + 0.03 * size, y), (70, 50, 34), "vegetation")
    canvas.fill(ellipse(x, y - 0.7 * size, 0.3 * size, 0.34 * size), leaves, "vegetation")


def _sign(canvas: Canvas, x: float, y: float, size: float) -> None:
    canvas.fill(rectangle(x - 0.015 * size, y - 0.7 * size, x + 0.015 * size, y), (120, 122, 126), "pole")
    canvas.fill(ellipse(x, y - 0.7 * size, 0.08 * size, 0.08 * size), (205, 40, 40), "traffic_sign")


def _walker(canvas: Canvas, rng: np.random.Generator, x: float, y: float, size: float) -> None:
    coat = random_colour(rng, (0, 1), (0.3, 0.9), (0.3, 0.9))
    canvas.fill(ellipse(x, y - 0.2 * size, 0.06 * size, 0.21 * size), coat, "person")
    canvas.fill(ellipse(x, y - 0.44 * size, 0.04 * size, 0.045 * size), (200, 150, 115), "person")


def _car(canvas: Canvas, rng: np.random.Generator, x: float, y: float, size: float) -> None:
    paint = random_colour(rng, (0, 1), (0.2, 0.9), (0.4, 0.95))
    shapes = [((-0.22, -0.08, -0.14, 0), _TYRE), ((0.14, -0.08, 0.22, 0), _TYRE), ((-0.25, -0.22, 0.25, -0.05), paint)]
    for corners, colour in (*shapes, ((-0.18, -0.35, 0.18, -0.22), paint), ((-0.15, -0.32, 0.15, -0.23), _GLASS)):
        canvas.fill(rectangle(*corners) * size + (x, y), colour, "car")
