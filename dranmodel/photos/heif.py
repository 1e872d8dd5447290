"""Register HEIC with Pillow. pillow-heif is imported only when such a file is opened, so training does not need it."""

from typing import IO

from PIL import Image, ImageFile

_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


def _open_heif(file: IO[bytes], filename: str | bytes) -> ImageFile.ImageFile:
    from pillow_heif import HeifImageFile

    return HeifImageFile(file, filename)


def register_heif_opener() -> None:
    Image.register_open("HEIF", _open_heif, lambda prefix: prefix[4:8] == b"ftyp" and prefix[8:12] in _BRANDS)
