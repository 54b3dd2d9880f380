import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image

from tracecap.errors import BadRecord, TracecapError
from tracecap.pipeline.readers import images
from tracecap.pipeline.readers.images import Held, find_images, images_left_in, load_image

COLOURS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
GREYS = np.arange(256, dtype=np.uint8).reshape(8, 32)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def pixels_of(path):
    image = load_image(path)
    assert image.mode == "RGB"
    return np.asarray(image)


def test_images_are_found_in_nested_folders_and_sorted(tmp_path):
    wanted = touch(tmp_path, "a [1]/deep/x.JPG", "b.png", "c.TIFF", "d.jpg/e.webp")
    touch(tmp_path, "._b.png", ".thumbnails/b.png", "notes.txt", "Thumbs.db")
    assert find_images([tmp_path]) == wanted


@pytest.mark.parametrize(
    "folder",
    [
        "@eaDir/a.jpg",
        "#recycle",
        "#snapshot/GMT-2024",
        "@__thumb",
        "@Recycle",
        "$Recycle.Bin/S-1-5",
        "System Volume Information",
        "__MACOSX",
        "Catalog Previews.lrdata/0",
        "Mine.photoslibrary/resources/derivatives",
    ],
)
def test_a_systems_folder_is_left_out_unless_it_is_named(tmp_path, folder):
    mine, copy = touch(tmp_path, "1936/a.jpg", f"1936/{folder}/a.jpg")
    assert find_images([tmp_path]) == [mine]
    assert find_images([copy.parent]) == [copy]


def test_a_persons_folder_with_such_a_name_is_read(tmp_path):
    folders = ["#1", "@home", "Mine.photoslibrary/originals/0", "Paper recycler", "thumbnails"]
    wanted = touch(tmp_path, *(f"{folder}/a.jpg" for folder in folders))
    assert find_images([tmp_path]) == wanted


def test_heif_is_found_and_gives_its_id_to_a_converted_copy(tmp_path):
    wanted = touch(tmp_path, "a.HEIC", "a.jpg", "b.heif", "c/a.HIF")
    assert find_images([tmp_path]) == wanted
    assert images_left_in([tmp_path]) == wanted[1:]


def test_links_are_followed_without_looping_or_repeating(tmp_path):
    top = tmp_path / "top"
    inside, _ = touch(tmp_path, "top/a.jpg", "elsewhere/b.jpg")
    (top / "linked").symlink_to(tmp_path / "elsewhere")
    (top / "loop").symlink_to(top)
    (tmp_path / "elsewhere" / "a.jpg").symlink_to(inside)
    assert find_images([top, tmp_path / "elsewhere", inside]) == [inside, top / "linked" / "b.jpg"]


def test_a_file_is_taken_as_it_is(tmp_path):
    files = touch(tmp_path, "scan.dat")
    assert find_images(files) == files


def test_a_missing_or_empty_folder_is_named(tmp_path):
    with pytest.raises(TracecapError, match="absent does not exist"):
        find_images([tmp_path / "absent"])
    with pytest.raises(TracecapError, match="No images in"):
        find_images([tmp_path])


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP", "BMP"])
def test_the_format_is_told_by_content(tmp_path, kind):
    Image.fromarray(COLOURS).save(tmp_path / "a.jpg", kind, lossless=True)
    assert np.array_equal(pixels_of(tmp_path / "a.jpg"), COLOURS)


@pytest.mark.parametrize(("name", "scale"), [("8.png", np.uint8(1)), ("16.png", np.uint16(257))])
def test_grey_png(tmp_path, name, scale):
    Image.fromarray(GREYS * scale).save(tmp_path / name)
    assert np.array_equal(pixels_of(tmp_path / name), np.dstack([GREYS] * 3))


@pytest.mark.parametrize(
    ("dtype", "black", "white"),
    [
        ("<u2", 0, 65535),
        (">u2", 0, 65535),
        ("<u2", 65535, 0),
        ("<i2", -32768, 32767),
        ("<i4", 0, 65535),
        ("<f4", 0, 1),
        (">f4", 0, 1),
        ("<f4", 0, 255),
        ("<f4", -0.5, 3),
    ],
)
def test_deep_grey_tiff_is_scaled_and_not_clipped(tmp_path, dtype, black, white):
    values = (black + GREYS / 255 * (white - black)).astype(dtype)
    photometric = "minisblack" if black < white else "miniswhite"
    tifffile.imwrite(tmp_path / "a.tif", values, byteorder=dtype[0], photometric=photometric)
    assert np.array_equal(pixels_of(tmp_path / "a.tif"), np.dstack([GREYS] * 3))


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_a_dim_float_image_stays_dim_and_its_holes_are_black(tmp_path, white):
    tifffile.imwrite(tmp_path / "a.tif", np.float32([[np.nan, 0.2 * white, 0.4 * white]]))
    assert pixels_of(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 51, 102]


def test_sixteen_bit_colour(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", COLOURS * np.uint16(257), photometric="rgb")
    assert np.array_equal(pixels_of(tmp_path / "a.tif"), COLOURS)


@pytest.mark.parametrize(
    ("name", "mode", "stored", "shown"),
    [
        ("a.jpg", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("a.tif", "CMYK", (0, 0, 255, 51), (204, 204, 0)),
        ("a.jpg", "L", 90, (90, 90, 90)),
        ("a.tif", "1", 1, (255, 255, 255)),
        ("a.png", "RGBA", (10, 20, 30, 0), (255, 255, 255)),
        ("a.png", "RGBA", (0, 0, 255, 102), (153, 153, 255)),
        ("a.png", "LA", (0, 51), (204, 204, 204)),
    ],
)
def test_colour_modes(tmp_path, name, mode, stored, shown):
    Image.new(mode, (16, 16), stored).save(tmp_path / name)
    assert np.abs(pixels_of(tmp_path / name) - np.array(shown)).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_palette_with_a_transparent_entry(tmp_path, name):
    image = Image.frombytes("P", (3, 1), bytes([0, 1, 2]))
    image.putpalette([200, 10, 10, 5, 5, 5, 10, 10, 200])
    image.save(tmp_path / name, transparency=1)
    assert pixels_of(tmp_path / name).tolist() == [[[200, 10, 10], [255] * 3, [10, 10, 200]]]


STORED_AS = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied_once(tmp_path, name, orientation):
    upright = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(STORED_AS[orientation](upright)).save(tmp_path / name, exif=exif, lossless=True)
    np.testing.assert_allclose(pixels_of(tmp_path / name)[..., 0], upright, atol=2)


@pytest.mark.parametrize("orientation", STORED_AS)
def test_heif_is_turned_once_though_it_states_its_rotation_twice(tmp_path, orientation):
    upright = np.kron([[0, 50, 100], [150, 200, 250]], np.ones((32, 32))).astype(np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = STORED_AS[orientation](upright)
    picture = pillow_heif.from_bytes("L", stored.shape[::-1], stored.tobytes())
    picture.save(tmp_path / "a.heic", exif=exif.tobytes(), quality=-1)
    np.testing.assert_allclose(pixels_of(tmp_path / "a.heic")[..., 0], upright, atol=2)


@pytest.mark.parametrize(("mode", "colour"), [("RGB;16", [200, 100, 30]), ("I;16", [90])])
def test_ten_bit_heif(tmp_path, mode, colour):
    deep = np.tile(np.uint16(colour) * np.uint16(257), (64, 64, 1))
    pillow_heif.from_bytes(mode, (64, 64), deep.tobytes()).save(tmp_path / "a.hif", quality=-1)
    assert pillow_heif.open_heif(tmp_path / "a.hif").info["bit_depth"] == 10
    shown = np.asarray(load_image(Held((tmp_path / "a.hif").read_bytes(), "a")), int)
    assert np.abs(shown - colour).max() <= 2


@pytest.mark.parametrize("share", [0.02, 0.9])
def test_part_of_a_heif_is_a_bad_record(tmp_path, share):
    pillow_heif.from_pillow(Image.fromarray(COLOURS)).save(path := tmp_path / "a.heic")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(BadRecord, match="Copy"):
        load_image(path)


def test_damaged_exif_does_not_cost_the_picture(tmp_path):
    Image.fromarray(COLOURS).save(tmp_path / "a.png", exif=b"Exif\0\0nonsense")
    assert np.array_equal(pixels_of(tmp_path / "a.png"), COLOURS)


def test_reducing_in_strips_equals_reducing_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "ENOUGH", 8)
    monkeypatch.setattr(images, "_STRIP_PIXELS", 300)
    Image.fromarray(COLOURS).save(tmp_path / "a.png")
    assert np.array_equal(pixels_of(tmp_path / "a.png"), Image.fromarray(COLOURS).reduce(5))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_an_archive_scan_loads_quietly_in_little_memory_without_torch(tmp_path):
    scan = Image.new("L", (16500, 12000), 200)  # past the 179 megapixels that Pillow refuses
    scan.paste(40, (0, 0, 8250, 12000))
    scan.save(tmp_path / "scan.jpg")
    script = """
import sys
from pathlib import Path
from tracecap.pipeline.readers.images import load_image
image = load_image(Path(sys.argv[1]))
peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(*image.size, image.getpixel((1000, 9))[0], image.getpixel((1060, 9))[0], peak_kb)
assert not {"torch", "pillow_heif"} & sys.modules.keys()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "scan.jpg"], capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    *picture, peak_kb = map(int, done.stdout.split())
    assert picture == [2063, 1500, 40, 200]
    assert peak_kb < 150_000


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [25_000, 1_000_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(BadRecord, match="image too large: it has over 600,000,000 pixels"):
        load_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "bmp"])
def test_half_a_file_is_a_bad_record(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(COLOURS).resize((200, 120)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(BadRecord) as caught:
        load_image(path)
    assert caught.value.reason == ("unreadable image" if suffix == "webp" else "truncated image")


@pytest.mark.parametrize("content", [b"", b"<html>404</html>", None])
def test_what_is_no_image_is_a_bad_record(tmp_path, content):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(BadRecord, match="unreadable image"):
        load_image(tmp_path / "a.jpg")
