from pathlib import Path

from made import as_json
from PIL import Image


def test_it(tiny_search):
    Image.new("RGB", (40, 30), "red").save("a.png")
    Image.new("RGB", (40, 30), "blue").save("b.png")
    Path("c.csv").write_text("image,caption\na.png,Old Joe\nb.png,barn\n")
    assert as_json("search", "joe", "--catalogue=c.csv")[0]["results"][0]["image"] == "a.png"
    assert len(as_json("search", "joe", "--images=.")[0]["results"]) == 2
