import pytest

from tracecap.store.image_ids import image_id


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("https://example.org/a/p1.JPG?width=800&from=/b/c.png", "p1"),
        ("https://example.org/a/p1.jpg#top", "p1"),
        ("https://example.org/show?id=7", "show?id=7"),
        ("https://example.org/IMG_0012.HEIC?raw=1", "IMG_0012"),
        ("album/who is this?.jpg", "who is this?"),
    ],
)
def test_a_urls_query_is_no_part_of_a_photographs_name(name, expected):
    assert image_id(name) == expected
