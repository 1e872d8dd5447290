"""What short runs learn on synthetic faces, by the evaluation's own scores."""

import pytest

from dranmodel.metrics.scores import nested
from tests.support import HeldOut, drawn_faces, scored, tiny_job, tiny_run, trained


def compute_scores(model_directory, size):
    test_set = HeldOut(
        {domain: drawn_faces(12, size, domain == "makeup", seed=1) for domain in ("makeup", "non-makeup")}
    )
    outcome = scored(tiny_run(evaluation={"sources": 8, "references": 6}), model_directory, test_set, None)
    return outcome.counts | nested(outcome.scores)


@pytest.fixture(scope="module")
def scores(makeup_model):
    return compute_scores(makeup_model, 96)


def test_short_run_learns_every_part_of_unseen_looks(scores):
    assert scores["pairs"] == 48
    for part in ("blush", "shadow", "liner", "lips"):
        assert scores["look_error"][part]["model"] < 0.85 * scores["look_error"][part]["source"]
    for name in ("look_error", "self_augmented"):
        assert scores[name]["total"]["model"] < 0.75 * scores[name]["total"]["source"]
    assert scores["look_error"]["total"]["model"] < scores["look_error"]["total"]["histogram_matching"]


def test_default_output_keeps_bare_skin_and_all_but_the_face(scores):
    assert scores["change"]["bare_skin"]["model"] < 2 < 10 < scores["change"]["bare_skin"]["histogram_matching"]
    assert scores["change"]["self_reference"]["model"] < 0.2
    assert scores["skin_tone_shift"]["model"] < 5 < 25 < scores["skin_tone_shift"]["model_reference_tone"]
    assert scores["change_outside_face"] == {"model": 0, "model_reference_tone": 0, "histogram_matching": 0}


def test_lightness_quarters_average_to_the_whole(scores):
    quarters = [quarter["look_error"]["lips"]["model"] for quarter in scores["by_lightness"].values()]
    assert len(set(quarters)) == 4
    assert sum(quarters) / 4 == pytest.approx(scores["look_error"]["lips"]["model"], abs=1e-3)


def test_histogram_matching_all_but_closes_the_gap_that_pfdm_measures(scores):
    assert scores["pfdm"]["total"]["histogram_matching"] < 0.1 * scores["pfdm"]["total"]["source"]


@pytest.mark.slow
def test_paper_recipe_learns_the_colors_of_every_region(pretrained, tmp_path):
    run = tiny_run(
        steps=800,
        learning_rate=1e-3,
        network={"width": 16, "residual_blocks": 1, "eye_margin": 12},
        losses={"cycle": 20, "identity": 10, "perceptual": 0, "detail": 15, "eyes": 0.5, "lips": 4, "skin": 0.2},
    )
    scores = compute_scores(trained(tiny_job(run, pretrained, tmp_path, size=64, faces=100), 64), 64)
    for region, fraction in {"total": 0.5, "eyes": 0.7, "lips": 0.7, "skin": 0.7}.items():
        assert scores["pfdm"][region]["model_reference_tone"] < fraction * scores["pfdm"][region]["source"]
    assert scores["skin_tone_shift"]["model"] < 3 < 25 < scores["skin_tone_shift"]["model_reference_tone"]
