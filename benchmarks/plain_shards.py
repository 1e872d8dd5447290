"""The baseline for sharding MT: one process, Pillow, and WebDataset's own writer."""

from functools import partial
from pathlib import Path

from PIL import Image
from webdataset import ShardWriter


def write_shards(raw: Path, target: Path, size: int) -> None:
    target.mkdir()
    with ShardWriter(str(target / "%06d.tar"), maxcount=1000, verbose=0, opener=partial(open, mode="wb")) as writer:
        for number, path in enumerate(sorted(raw.glob("images/*/*"))):
            photo = Image.open(path).convert("RGB").resize((size, size), Image.Resampling.BICUBIC)
            mask_path = raw / "segs" / path.parent.name / f"{path.stem}.png"
            mask = Image.open(mask_path).resize((size, size), Image.Resampling.NEAREST)
            writer.write({"__key__": f"{number:06}", "png": photo, "mask.png": mask, "json": {"source": path.name}})
