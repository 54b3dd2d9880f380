"""Makes recorded-1.tar.xz: three photographs, of which the studio has recorded the first.

Run it in an empty folder, with tests/support on the path. A released archive is never made again.
"""

import tarfile
from pathlib import Path

from studio_client import client_of
from studios import jpeg, recording_app, served
from voices import Ears, beep, encoded, scene

if __name__ == "__main__":
    Path("photos").mkdir()
    for seed, name in enumerate("abc"):
        Path(f"photos/{name}.jpg").write_bytes(jpeg(seed, (32, 24)))
    with served(recording_app("photos", Path("told/narratives.jsonl"), Ears())) as address:
        client = client_of(f"{address}api/recording/")
        draft = client.post("take", content=encoded(scene(1, {0.1: beep(0.1), 0.6: beep(0.1)})))
        traces = [[{"x": n / 10, "y": 0.5, "t": n / 10} for n in range(10)]]
        fields = {"name": "a.jpg", "caption": "Red barn.", "traces": traces}
        client.post("narrative", json=draft.json() | fields).raise_for_status()
    with tarfile.open("recorded-1.tar.xz", "w:xz") as tar:
        tar.add("photos"), tar.add("told")
