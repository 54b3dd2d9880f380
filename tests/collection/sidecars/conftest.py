import pytest
from exports import catalogue, photograph


@pytest.fixture(autouse=True)
def a_photograph_and_its_row(in_an_empty_folder, require):
    require("exiftool")
    photograph()
    catalogue()
