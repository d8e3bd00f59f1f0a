"""Small pictures, and ways to look at the files made of them."""

import io

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from unblur import files

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description xmp:Rating="4" tiff:Orientation="6">'
    b"<xmp:Thumbnails><old/></xmp:Thumbnails></rdf:Description></x:xmpmeta>"
)


MAKE, ORIENTATION, EXIF, GPS, LENS, MAKER_NOTE = 271, 274, 34665, 34853, 42036, 37500


def noise(channels=3, dtype="uint8", shape=(18, 26)):
    values = np.random.default_rng(0).uniform(0, 1, (*shape, channels))
    if np.dtype(dtype).kind == "f":
        return (1000 * values - 200).astype(dtype)
    limits = np.iinfo(dtype)
    return (limits.min + values * (limits.max - limits.min)).astype(dtype)


def ramp():
    rows, columns = np.mgrid[:32, :48]
    return np.dstack([5 * columns, 7 * rows, 200 - 2 * rows - 2 * columns]).astype(np.uint8)


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif[MAKE], exif[ORIENTATION] = "Maker", orientation
    exif.get_ifd(EXIF)[LENS] = "50 mm"
    exif.get_ifd(GPS)[1] = "N"
    return exif.tobytes()


def rewrite(source, name):
    picture = files.read(source)
    return source.with_name(name), files.write(source.with_name(name), picture.pages, picture)


def look(path):
    """The upright pixels, profile, EXIF and XMP that a viewer finds."""
    if path.suffix == ".heic":
        image = pillow_heif.open_heif(path).to_pillow()
    else:
        image = Image.open(io.BytesIO(path.read_bytes()))
    exif = image.getexif()
    found = exif.get(MAKE), exif.get_ifd(EXIF).get(LENS), exif.get_ifd(GPS).get(1)
    return np.array(ImageOps.exif_transpose(image)), image.info, found


def with_segments(path, *segments):
    """Put (marker, body) segments at the start of a JPEG."""
    framed = (bytes([0xFF, kind]) + (len(body) + 2).to_bytes(2) + body for kind, body in segments)
    path.write_bytes(b"\xff\xd8" + b"".join(framed) + path.read_bytes()[2:])
