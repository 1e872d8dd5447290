"""Each measure against known values or another implementation."""

import hashlib

import cv2
import numpy as np
import onnx
import pytest
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch_fidelity import FeatureExtractorInceptionV3
from torchmetrics.functional.image import learned_perceptual_image_patch_similarity
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import poly_mmd

from dranmodel.backbones.catalogue import ALEXNET, INCEPTION, SFACE, VGG16
from dranmodel.errors import DranError
from dranmodel.metrics.distribution import Distances, _Kept, frechet_replicates, mean_distances
from dranmodel.metrics.fidelity import fidelity
from dranmodel.metrics.identity import landmarks
from dranmodel.metrics.instruments import Instruments
from dranmodel.metrics.scores import nested, replicate_weights
from dranmodel.metrics.segmentation import Agreement
from dranmodel.photos.tensors import stack_samples, to_signed
from dranmodel.regions.schemes import FACE, Scheme
from dranmodel.synthesis.colours import colour_error, mean_colours
from stages.pretrained import fetch
from tests.support import HeldOut, drawn_faces, scored, tiny_run

CPU = torch.device("cpu")
PICTURES, MASKS = stack_samples(drawn_faces(4, 64, made_up=True))
THREE = Scheme(name="three", regions={"a": 0, "b": 1, "c": 2}, void=(255,))


def distances(reals, fakes, batch=50, paired=False):
    own = Distances(reals.shape[1])
    for real, features in ((True, reals), (False, fakes)):
        units = torch.arange(len(features)) * 7919 % 10007 + (0 if real or paired else 10**5)
        for part in zip(features.split(batch), units.split(batch), strict=True):
            own.add(*part, real)
    return mean_distances(["frechet", "kernel"], "model", [own.measure()], "none")


@pytest.mark.unit
def test_the_frechet_distance_of_two_gaussians_is_the_closed_form():
    frechet, kernel = distances(torch.randn(3000, 4), 1 + 2 * torch.randn(3000, 4), batch=1000)
    assert frechet.value == pytest.approx(4 * 1**2 + 4 * (2 - 1) ** 2, rel=0.05)
    assert frechet.low < 8 < frechet.high
    assert (frechet.samples, kernel.samples) == (3000, 1000)


@pytest.mark.unit
def test_the_replicates_formula_is_torchmetrics_distance():
    reals, fakes = torch.randn(40, 6).double(), torch.rand(40, 6).double()
    stretched = [own.mean(0) + (own - own.mean(0)) * (40 / 39) ** 0.5 for own in (reals, fakes)]  # Bessel's correction
    own = frechet_replicates(*(_Kept(features, torch.arange(40), None) for features in stretched))[0]
    assert own.item() == pytest.approx(distances(reals, fakes)[0].value, abs=1e-4)


@pytest.mark.unit
def test_the_kernel_distance_is_torchmetrics_on_the_whole_sets():
    reals, fakes = torch.randn(40, 6), torch.rand(40, 6)
    assert distances(reals, fakes, batch=7)[1].value == pytest.approx(poly_mmd(reals, fakes).item(), abs=1e-4)


@pytest.mark.unit
def test_which_pictures_are_kept_does_not_depend_on_the_batches():
    reals, fakes = torch.randn(1100, 3), torch.rand(1100, 3)
    for one, other in zip(distances(reals, fakes, batch=7), distances(reals, fakes, batch=500), strict=True):
        assert one[2:6] == pytest.approx(other[2:6], abs=2e-5)


@pytest.mark.unit
def test_a_perfect_reconstruction_is_at_distance_zero_and_one_picture_at_none():
    features = torch.randn(30, 6)
    assert [score.value for score in distances(features, features, paired=True)] == pytest.approx([0, 0], abs=1e-4)
    assert [score.value for score in distances(features, features[:1])] == [None, None]


@pytest.mark.unit
def test_fidelity_worked_by_hand():
    grey = torch.full((1, 3, 16, 16), 102, dtype=torch.uint8)
    scores = {name: value.item() for name, value in fidelity(grey, grey + 51).items()}
    ssim = {data_range: (0.48 + (0.01 * data_range) ** 2) / (0.52 + (0.01 * data_range) ** 2) for data_range in (1, 2)}
    expected = {"psnr": 20 * np.log10(5), "rmse": 0.2, "ssim": ssim[1], "ssim_range_2": ssim[2]}
    assert scores == pytest.approx(expected, abs=3e-4)
    assert fidelity(PICTURES, PICTURES)["psnr"].tolist() == [100] * 4


@pytest.mark.unit
def test_agreement_worked_by_hand_pools_pixels_and_leaves_out_void():
    agreement = Agreement(THREE)
    truth, predicted = torch.tensor([[[0, 0, 255]], [[0, 1, 1]]]), torch.tensor([[[0, 1, 1]], [[0, 1, 2]]])
    agreement.add(predicted, truth.byte(), replicate_weights(torch.arange(2)))
    scores = {score.name: score.value for score in agreement.scores("model")}
    expected = {"pixel_accuracy": 3 / 5, "mean_iou": (2 / 3 + 1 / 3) / 2, "mean_f1": 0.65, "f1.a": 0.8, "f1.b": 0.5}
    assert scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.unit
def test_void_coded_as_0_is_left_out_too():
    agreement = Agreement(Scheme(name="two", regions={"unlabelled": 0, "a": 1, "b": 2}, void=0))
    truth, predicted = torch.tensor([[[0, 0, 1, 2]]]), torch.tensor([[[1, 2, 1, 2]]])
    agreement.add(predicted, truth.byte(), replicate_weights(torch.arange(1)))
    scores = {score.name: score.value for score in agreement.scores("model")}
    assert scores == pytest.approx(dict.fromkeys(["pixel_accuracy", "mean_iou", "mean_f1", "f1.a", "f1.b"], 1))


@pytest.mark.unit
def test_mean_colours_and_their_error_worked_by_hand():
    reference, theirs = torch.tensor([10, 30, 80, 80]).byte().expand(1, 3, 1, 4), torch.tensor([[[0, 0, 1, 1]]]).byte()
    mask = torch.tensor([[[1, 0, 2, 255]]]).byte()
    assert mean_colours(mask, reference, theirs, THREE)[0, 0, 0].tolist() == [80, 20, 50, 50]
    assert colour_error(reference, mask, reference, theirs, THREE).item() == (70 + 10) / 2


@pytest.mark.parametrize("kind", ["vgg", "alex"])
def test_lpips_is_torchmetrics_own(pretrained, tmp_path, monkeypatch, kind):
    """With VGG's real weights. AlexNet's are a download that tests do without, so it has random ones."""
    with torch.device("meta"):
        network = torchvision.models.vgg16() if kind == "vgg" else torchvision.models.alexnet()
    if kind == "vgg":
        weights = load_file(VGG16.path(pretrained))
    else:
        weights = {
            name: 0.05 * torch.randn(own.shape) for name, own in network.features.state_dict(prefix="features.").items()
        }
        save_file(weights, ALEXNET.path(tmp_path))
    network.load_state_dict(weights, strict=False, assign=True)
    instruments = Instruments(pretrained if kind == "vgg" else tmp_path, kind == "alex", CPU)
    ours = instruments.lpips(PICTURES, PICTURES.roll(1, 0))
    monkeypatch.setattr(torchvision.models, "vgg16" if kind == "vgg" else "alexnet", lambda weights: network)
    images = to_signed(PICTURES)
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # torchmetrics ships its file in the legacy format.
    torch.testing.assert_close(ours, learned_perceptual_image_patch_similarity(images, images.roll(1, 0), kind, "none"))
    assert instruments.lpips_name == {"vgg": "lpips_vgg", "alex": "lpips"}[kind]


@pytest.mark.unit
def test_the_standard_embedding_is_that_of_torchmetrics_fid(tmp_path, monkeypatch):
    """Random weights take the real file's place in torch's cache, and go through the same fetch."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    file = tmp_path / "hub/checkpoints" / INCEPTION.source.rpartition("/")[2]
    file.parent.mkdir(parents=True)
    torch.save({}, file)
    with monkeypatch.context() as patch:
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *given: None)
        blank = FeatureExtractorInceptionV3("blank", ["2048"], feature_extractor_weights_path=str(file))
    weights = {name: 2.5 * own if own.ndim == 4 else own for name, own in blank.state_dict().items() if own.ndim}
    torch.save(weights, file)
    with pytest.raises(DranError, match="is not the pinned"):
        fetch(INCEPTION, tmp_path)
    fetch(INCEPTION._replace(sha256=hashlib.sha256(file.read_bytes()).hexdigest()), tmp_path)
    instruments = Instruments(tmp_path, True, CPU)
    theirs = FrechetInceptionDistance(feature_extractor_weights_path=str(file), antialias=False).inception(PICTURES[:2])
    torch.testing.assert_close(instruments.embed(PICTURES[:2]), theirs, rtol=1e-3, atol=1e-4)
    assert (instruments.distance_names, theirs.shape[1]) == (("fid", "kid"), instruments.embedding_width)
    assert (theirs[0] - theirs[1]).abs().max() > 0.01


@pytest.fixture
def thumbnails(tmp_path):
    """A folder whose recogniser gives the aligned face's 14x14 thumbnail, less its mean, in SFace's place."""
    nodes = [
        onnx.helper.make_node("AveragePool", ["face"], ["small"], kernel_shape=[8, 8], strides=[8, 8]),
        onnx.helper.make_node("GlobalAveragePool", ["small"], ["mean"]),
        onnx.helper.make_node("Sub", ["small", "mean"], ["centred"]),
        onnx.helper.make_node("Flatten", ["centred"], ["vector"]),
    ]
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("face", [1, 3, 112, 112]), ("vector", [1, 588]))
    ]
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "thumbnail", *ends)), SFACE.path(tmp_path))
    return tmp_path


@pytest.mark.unit
def test_a_face_is_aligned_by_its_mask_before_it_is_recognised(thumbnails):
    (photo, mask), other = drawn_faces(2, 160, made_up=True)
    move = cv2.getRotationMatrix2D((70, 90), 20, 0.8)
    moved = cv2.warpAffine(photo, move, (160, 160)), cv2.warpAffine(mask, move, (160, 160), flags=cv2.INTER_NEAREST)
    eyeless = photo, np.where(mask == FACE.regions["left_eye"], 1, mask).astype(np.uint8)
    vectors = Instruments(thumbnails, True, CPU).recogniser.embed(
        *stack_samples([(photo, mask), moved, other, eyeless])
    )
    _, same, different, unknown = (vectors @ vectors[0]).tolist()
    assert same > 0.95 > different
    assert np.isnan(unknown)
    left_eye, right_eye, nose, left, right = landmarks(mask)
    assert max(left_eye[0], left[0]) < nose[0] < min(right_eye[0], right[0])
    assert right_eye[1] < nose[1] < left[1]


def test_identity_is_scored_only_with_the_standard_weights(thumbnails, makeup_model):
    test = HeldOut({own: drawn_faces(4, 96, own == "makeup", seed=1) for own in ("makeup", "non-makeup")})
    assert "identity" not in nested(scored(tiny_run(), makeup_model, test, thumbnails).scores)
    scores = nested(scored(tiny_run(), makeup_model, test, thumbnails, standard=True).scores)["identity"]
    for edit in ("removal", "applying"):
        assert 1 > scores[edit]["cosine"]["model"] > scores[edit]["cosine"]["reference"] + 0.1
        assert scores[edit]["verified"]["model"] == 1


@pytest.mark.unit
def test_missing_weights_are_refused(tmp_path):
    instruments = Instruments(tmp_path, True, CPU)
    for use in (
        lambda: instruments.recogniser,
        lambda: instruments.embed(PICTURES),
        lambda: instruments.lpips(PICTURES, PICTURES),
    ):
        with pytest.raises(DranError, match="dvc repro --force pretrained"):
            use()
