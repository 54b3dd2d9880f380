import pytest

from tracecap.evaluation.measures.facts import invented_facts

TITLES = ["Wheat stubble, central Ohio", "A store in Little Fork. Farmers at the little store"]


@pytest.mark.parametrize(
    ("caption", "invented"),
    [
        ("A barn in a field.", False),
        ("A TV on a table. On the left, a cat.", False),
        ("A little fork on a plate.", True),
        ("A fork near a little store.", False),
        ("wheat stubble , central ohio", True),
        ("A barn in Vermont.", True),
        ("A street in 1938.", True),
        ("Farmers at a store.", False),
    ],
)
def test_names_and_years_are_invented_facts(caption, invented):
    [measure] = invented_facts([caption], TITLES).values()
    assert measure.mean == 100 * invented
