import base64
import gzip
import pickle
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers.features import arrays as feature_arrays
from tracecap.pipeline.readers.features import tsv as feature_tsv
from tracecap.pipeline.readers.features.finding import find_parts

PIXELS = np.float32([[100, 25, 200, 100], [0, 0, 50, 50]])
RELATIVE = [[0.5, 0.25, 1, 1], [0, 0, 0.25, 0.5]]
FEATURES = np.float32([[1, 2, 3], [4, 5, 6]])


def b64(array, dtype="<f4"):
    return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()


def row(name="7", size=(200, 100), boxes=PIXELS, features=FEATURES):
    return f"{name}\t{size[0]}\t{size[1]}\t{len(boxes)}\t{b64(boxes)}\t{b64(features)}\n"


def entries(*paths, **options):
    parts = pickle.loads(pickle.dumps(find_parts(paths, **options)))
    return [SimpleNamespace(**e._asdict(), regions=r) for part in parts for e, r in part.read()]


def assert_is_the_image(entry):
    assert entry.image_id == "7"
    np.testing.assert_array_equal(entry.regions.boxes, np.float32(RELATIVE), strict=True)
    np.testing.assert_array_equal(entry.regions.features, np.float16(FEATURES), strict=True)


@pytest.fixture
def tsv(tmp_path):
    def save(data):
        (path := tmp_path / "f.tsv").write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


def save(path, array):
    path.parent.mkdir(exist_ok=True)
    np.save(path, array)


BOTH = f"{b64(PIXELS)}\t{b64(FEATURES)}"
TSVS = {
    "six columns": (row(), 1),
    "ten columns": (f"COCO_val2014_000000000007\t100\t200\ta\tb\tc\td\t2\t{BOTH}\r\n", 1),
    "mark and blank lines": ("\ufeff\n\n" + row().rstrip(), 3),
    "header": (f"img_id\timg_h\timg_w\tnum_boxes\tboxes\tfeatures\n7\t100\t200\t2\t{BOTH}\n", 2),
    "bytes literals": (f"7\t200\t100\t2\tb'{b64(PIXELS)}'\tb'{b64(FEATURES)}'\n", 1),
    "float64 boxes": (f"7.0\t200.0\t100.0\t2\t{b64(PIXELS, '<f8')}\t{b64(FEATURES)}\n", 1),
    "relative boxes": (row(boxes=RELATIVE), 1),
    "overshoot": (row(boxes=[[100, 25, 202, 101], [-1, 0, 50, 50]]), 1),
    "gzip": (gzip.compress(row().encode()), 1),
    "utf-16": (row().encode("utf-16"), 1),
}


@pytest.mark.parametrize(("data", "line"), TSVS.values(), ids=TSVS)
def test_tsv(tsv, data, line):
    (entry,) = entries(tsv(data))
    assert_is_the_image(entry)
    assert entry.line == line


def test_lines_are_numbered_across_parts(tsv, monkeypatch):
    monkeypatch.setattr(feature_tsv, "PART_BYTES", 100)
    path = tsv("".join(row(name % 4) + "\n" for name in range(6)))
    assert len(find_parts([path])) > 2
    assert [(e.line, e.image_id) for e in entries(path)] == [
        (2 * n + 1, str(n % 4)) for n in range(6)
    ]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (row()[:20], "damaged line"),
        (row()[:-4], "damaged line"),
        (row(features=np.ones((2, 6)))[:-33], "damaged line"),
        (row()[:-5] + "*" + row()[-4:], "damaged line"),
        (row(size=("wide", 100)), "damaged line"),
        (row(size=(0, 100)), "bad image size"),
        (row(name=""), "bad image id"),
        (row(boxes=[], features=[]), "no regions"),
    ],
)
def test_a_damaged_line_is_a_bad_record(tsv, bad, reason):
    good, damaged = entries(tsv(row(features=np.ones((2, 6))) + bad))
    assert good.regions.features.shape == (2, 6)
    assert (damaged.line, damaged.regions.reason) == (2, reason)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(features=FEATURES * 20_000), "120000 overflows float16"),
        (row(features=FEATURES * np.nan), "not finite"),
        (row(boxes=PIXELS * np.nan), "not finite"),
        (row(features=np.ones((2, 5))), "5 wide, and those before them 3"),
        (row(size=(100, 200)), "swapped"),
        (row(boxes=PIXELS * 2), "does not fit"),
        (row(boxes=[[100, 25, 20, 20], [0, 0, 50, 50]]), "x1, y1, x2, y2"),
    ],
)
def test_wrong_values_stop_the_import(tsv, bad, message):
    with pytest.raises(TracecapError, match=f"f.tsv, line 2: .*{message}") as raised:
        entries(tsv(row() + bad))
    assert not isinstance(raised.value, BadRecord)


@pytest.mark.parametrize("data", ["", "a,b,c\n", '{"image_id": 1}\n'])
def test_other_files_are_refused(tsv, data):
    with pytest.raises(TracecapError, match="6 or 10 columns"):
        find_parts([tsv(data)])


@pytest.mark.parametrize("x", [FEATURES, FEATURES.T, FEATURES.astype(np.float64)])
def test_npz_with_boxes(tmp_path, x):
    info = np.array({"never": "unpickled"})
    np.savez(tmp_path / "7.jpg.npz", x=x, bbox=PIXELS, image_h=100, image_w=200, info=info)
    (entry,) = entries(tmp_path)
    assert_is_the_image(entry)
    assert (entry.file, entry.line) == (str(tmp_path / "7.jpg.npz"), None)


@pytest.fixture
def folders(tmp_path):
    save(tmp_path / "att/7.npy", FEATURES)
    save(tmp_path / "box/7.npy", RELATIVE)
    save(tmp_path / "fc/7.npy", FEATURES[0])
    (tmp_path / "att/._7.npy").write_bytes(b"macOS")
    return tmp_path


@pytest.mark.parametrize("given", [["."], ["att"], ["att/7.npy"], ["att", "box", "fc"]])
def test_the_box_folder_is_found(folders, given):
    (entry,) = entries(*(folders / name for name in given))
    assert_is_the_image(entry)


def test_npz_with_a_box_folder(folders):
    (folders / "att/7.npy").unlink()
    np.savez_compressed(folders / "att/7.npz", feat=FEATURES)
    (entry,) = entries(folders / "att")
    assert_is_the_image(entry)


def test_the_user_chooses_among_box_folders(folders):
    save(folders / "pixels/7.npy", PIXELS)
    with pytest.raises(TracecapError, match=r"box or .*pixels.*--boxes"):
        find_parts([folders])
    assert_is_the_image(*entries(folders, boxes=folders / "box"))


@pytest.mark.parametrize("suffix", ["jpg", "tiff", "png"])
@pytest.mark.parametrize(("stored", "orientation"), [((200, 100), 1), ((100, 200), 6)])
def test_pixel_boxes_need_the_upright_image(folders, stored, orientation, suffix):
    save(folders / "box/7.npy", PIXELS)
    with pytest.raises(TracecapError, match=r"7.npy: .*--images"):
        entries(folders / "att")
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", stored).save(folders / f"000000000007.{suffix}", exif=exif)
    assert_is_the_image(*entries(folders / "att", images=[folders]))


def test_damaged_arrays_are_bad_records(folders):
    (folders / "att/1.npy").write_bytes((folders / "att/7.npy").read_bytes()[:-4])
    (folders / "att/2.npz").touch()
    save(folders / "att/3.npy", np.array([{"a": 1}]))
    save(folders / "att/4.npy", FEATURES)
    *bad, good = entries(folders / "att")
    assert [entry.regions.reason for entry in bad] == ["unreadable array"] * 3 + ["no boxes"]
    assert_is_the_image(good)


def test_boxes_of_another_run_are_refused(folders):
    save(folders / "box/7.npy", np.zeros((5, 4)))
    with pytest.raises(TracecapError, match="do not go with 5 boxes"):
        entries(folders / "att")


def test_pooled_vectors_are_refused(folders):
    with pytest.raises(TracecapError, match="not region features"):
        find_parts([folders / "fc"])


def test_digests_follow_contents_and_not_places(folders, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(feature_arrays, "PART_FILES", 1)
    save(folders / "att/8.npy", FEATURES)
    save(folders / "box/8.npy", RELATIVE)
    copy = shutil.copytree(folders, tmp_path_factory.mktemp("elsewhere") / "copy")
    save(copy / "box/8.npy", RELATIVE[::-1])
    here, there = ([part.digest for part in find_parts([top])] for top in (folders, copy))
    assert here[0] == there[0]
    assert len({*here, *there}) == 3


@pytest.mark.parametrize(
    ("name", "count", "image", "shape", "corner"),
    [
        ("features/bottom-up-tsv", 10, "150367", (36, 2048), (639.2 / 640, 479.2 / 480)),
        ("features/lxmert-tsv", 10, "132417", (36, 2048), (499.5 / 500, 332.445 / 333)),
        ("features/self-critical-npy", 5, "57870", (31, 2048), (0.99875, 0.998333)),
    ],
)
def test_real_features(shared_data, name, count, image, shape, corner):
    found = {entry.image_id: entry.regions for entry in entries(shared_data / name)}
    assert [regions.features.shape[1] for regions in found.values()] == [2048] * count
    assert found[image].features.shape == shape
    assert found[image].boxes.max(axis=0)[2:] == pytest.approx(corner, abs=1e-5)
