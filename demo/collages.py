"""Collages of four photographs that ship inside scikit-image, and so need no download."""

import io
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import permutations
from random import Random

from PIL import Image, ImageOps

PHOTOGRAPHS = {
    "astronaut": "astronaut.png",
    "cat": "chelsea.png",
    "cup": "coffee.png",
    "motorcycle": "motorcycle_left.png",
}
CREDITS = """\
The collages are made of photographs from scikit-image's data:

astronaut   Eileen Collins, from the NASA Great Images database. Public domain.
cat         Chelsea. CC0 by the photographer, Stefan van der Walt.
cup         Courtesy of Pikolo Espresso Bar. CC0 by the photographer, Rachel Michetti.
motorcycle  From the Middlebury 2014 stereo benchmark, by Nera Nesic, Porter Westling, Xi Wang,
            York Kitajima, Greg Krathwohl and Daniel Scharstein at Middlebury College.
"""

COLUMNS, ROWS, CELL = 3, 2, 160
WIDTH, HEIGHT = COLUMNS * CELL, ROWS * CELL
_SIDES = (120, 154)  # pixels: large enough for the detector, with room to shift within a cell


@dataclass(frozen=True)
class Tile:
    name: str
    left: int
    top: int
    width: int
    height: int
    mirrored: bool


@dataclass(frozen=True)
class Collage:
    image_id: str
    tiles: tuple[Tile, ...]
    background: tuple[int, int, int]


def make_collages(count: int, random: Random) -> list[Collage]:
    """No two share an arrangement, so any that are set aside have layouts that the rest lack."""
    # Of every way to give the objects a cell each, so that each is in each cell equally often.
    chosen = random.sample([*permutations(range(COLUMNS * ROWS), len(PHOTOGRAPHS))], count)
    return [_collage(f"collage-{n:03}", cells, random) for n, cells in enumerate(chosen)]


def as_jpeg(collage: Collage) -> bytes:
    canvas = Image.new("RGB", (WIDTH, HEIGHT), collage.background)
    for tile in collage.tiles:
        picture = ImageOps.fit(_photograph(tile.name), (tile.width, tile.height))
        canvas.paste(ImageOps.mirror(picture) if tile.mirrored else picture, (tile.left, tile.top))
    canvas.save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def _collage(image_id: str, cells: tuple[int, ...], random: Random) -> Collage:
    tiles = tuple(_tile(name, cell, random) for name, cell in zip(PHOTOGRAPHS, cells, strict=True))
    red, green, blue = (random.randint(205, 250) for _ in range(3))
    return Collage(image_id, tiles, (red, green, blue))


def _tile(name: str, cell: int, random: Random) -> Tile:
    row, column = divmod(cell, COLUMNS)
    width, height = random.randint(*_SIDES), random.randint(*_SIDES)
    left = column * CELL + random.randint(0, CELL - width)
    top = row * CELL + random.randint(0, CELL - height)
    return Tile(name, left, top, width, height, mirrored=random.random() < 0.5)


@cache
def _photograph(name: str) -> Image.Image:
    with files("skimage.data").joinpath(PHOTOGRAPHS[name]).open("rb") as file:
        return Image.open(file).convert("RGB")
