"""Makes located-1.tar.xz: a store with predicted traces, from the published models.

Run it from `tests/`, as `python -m released.located /project`. The folder's name is recorded in the
archive. An archive that has been released is never made again.
"""

import json
import os
import sys
import tarfile
from pathlib import Path

import made
from PIL import Image
from skimage import data

from tracecap.store.manifest import FORMAT

CAPTIONS = {1: "A cat with a nose.", 2: "A cup. A spoon on a saucer."}

if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"located-{FORMAT}.tar.xz")
    Path(sys.argv[1], "photos").mkdir(parents=True)
    os.chdir(sys.argv[1])
    for image, pixels in enumerate((data.chelsea(), data.coffee()), 1):
        Image.fromarray(pixels).reduce(3).save(f"photos/{image}.jpg")
    plain = [{"image_id": image, "caption": text} for image, text in CAPTIONS.items()]
    made.write_lines(Path("train.jsonl"), [made.narrative(0), *plain])
    made.stage("import-features", made.write_features(Path("f.tsv"), range(3)), "--images=photos")
    made.stage("build-supervision", "--source=locate", "--annotations=train=train.jsonl")
    Path("inspected.json").write_text(json.dumps(made.as_json("inspect", "--image-id=1")))
    with tarfile.open(archive, "x:xz") as tar:
        tar.add(".")
