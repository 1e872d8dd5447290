"""The pretrained weights that the project uses, each pinned to one file."""

from pathlib import Path
from typing import NamedTuple

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Pretrained(NamedTuple):
    name: str
    source: str  # A repository on the Hugging Face hub, or the URL of a torch file
    revision: str | None
    sha256: str
    keep: tuple[str, ...] = ("",)  # Prefixes of the tensors in use; the rest is not stored.
    file: str = "model.safetensors"  # In the repository

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name}{Path(self.file).suffix}"


VGG16 = Pretrained(
    "vgg16",
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    keep=("features.",),
)
RESNET18 = Pretrained(
    "resnet18",
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    keep=("conv1.", "bn1.", "layer"),
)
SFACE = Pretrained(
    "sface",
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    file="face_recognition_sface_2021dec.onnx",
)
# The makers of these two do not publish them on the hub.
INCEPTION = Pretrained(
    "inception",
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/weights-inception-2015-12-05-6726825d.pth",
    None,
    "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
)
ALEXNET = Pretrained(
    "alexnet",
    "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    None,
    "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",
    keep=("features.",),
)
CATALOGUE = (VGG16, RESNET18)
# What `evaluation.weights: standard` adds, by task
STANDARD = {"makeup": (SFACE,), "synthesis": (INCEPTION, ALEXNET), "translation": (INCEPTION, ALEXNET)}
REMEDY = "run `dvc repro --force pretrained`"
