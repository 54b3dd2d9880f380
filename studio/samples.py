"""Photographs to begin with. They ship inside scikit-image, and so need no download."""

from importlib.resources import files
from pathlib import Path
from typing import NamedTuple


class Sample(NamedTuple):
    title: str
    file: str
    credit: str

    @property
    def path(self) -> Path:
        return Path(str(files("skimage") / "data" / self.file))


SAMPLES = {
    f"sample:{sample.file}": sample
    for sample in (
        Sample("Astronaut", "astronaut.png", "NASA, public domain"),
        Sample("Motorcycle", "motorcycle_left.png", "Middlebury College, 2014"),
        Sample("Coffee", "coffee.png", "Rachel Michetti, CC0"),
        Sample("Cameraman", "camera.png", "Lav Varshney, CC0"),
        Sample("Rocket", "rocket.jpg", "SpaceX, public domain"),
        Sample("Cat", "chelsea.png", "Stefan van der Walt, CC0"),
    )
}
"""By the key that names each to the page."""
