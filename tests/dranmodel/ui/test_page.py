"""`dran ui`, in real Chromium."""

import os
import re
import shutil
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import dranmodel
from benchmarks.browser import CHROMIUM, apply_and_download, block, browser, served, upload
from tests.dranmodel.api.test_photos import LOOK, MASK, PHOTO, lips, wears_lipstick
from tests.support import ROOT, require


@pytest.fixture(scope="module")
def folder(makeup_model, parser_model, tmp_path_factory):
    folder, stored = tmp_path_factory.mktemp("ui"), ROOT / "tests/formats/first"
    models = {"makeup": makeup_model, "parser": parser_model, "faces": stored / "faces", "moods": stored / "expression"}
    for name, model in models.items():
        shutil.copytree(model, folder / "models" / name)
    for name, photo in {"me": PHOTO, "look": LOOK, "mask": MASK, "wall": 0 * PHOTO}.items():
        Image.fromarray(photo).save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    require(CHROMIUM or "chromium", "--version")
    with served(folder / "models") as own:
        yield own


@pytest.fixture
def page(server, request):
    with browser() as page:
        answered = []
        page.on("response", lambda response: answered.append(response.url))
        page.on("requestfailed", lambda own: "csp" in own.failure.lower() or answered.append(own.url))
        page.goto(server[0])
        yield page
        if shots := os.environ.get("DRAN_SCREENSHOTS"):
            page.screenshot(path=Path(shots, f"{request.node.name}.png"), full_page=True)
    assert [url for url in answered if not url.removeprefix("blob:").startswith((server[0], "data:"))] == []


def stroke(page, label, *points):
    """Points are shares of the surface."""
    surface = block(page, label)
    surface.get_by_label("Brush", exact=True).click()
    page.wait_for_timeout(1000)
    surface.scroll_into_view_if_needed()
    box = surface.locator("canvas").first.bounding_box()
    for number, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        if not number:
            page.mouse.down()
    page.mouse.up()


def test_makeup_from_upload_to_download(page, folder, tmp_path):
    upload(page, "Your photo", folder / "me.png")
    upload(page, "Reference", folder / "look.png")
    page.get_by_role("checkbox", name="skin").uncheck()
    page.get_by_label("number input for Strength: eyes").fill("0.5")
    page.get_by_label("Show the gate maps").check()
    result = Image.open(apply_and_download(page, tmp_path / "out.png"))
    options = {"regions": ["eyes", "lips", "cheeks", "brows"], "strength": {"eyes": 0.5}}
    assert (
        np.abs(
            np.asarray(result, int) - dranmodel.load(folder / "models/makeup").transfer(PHOTO, LOOK, **options)
        ).max()
        <= 2
    )
    assert wears_lipstick(result, PHOTO, MASK)
    expect(page.locator(".gates img:visible")).to_be_visible()

    page.get_by_text("Paint where to edit").click()
    stroke(page, "Leave it blank to edit everywhere", (0.57, 0.3), (0.57, 0.9))
    changed = (np.asarray(Image.open(apply_and_download(page, tmp_path / "part.png"))) != PHOTO).any(2)
    assert 0 < changed[lips(MASK)].mean() < 0.7


def test_synthesis_takes_strokes_on_the_mask(page, folder, tmp_path):
    page.get_by_role("tab", name="Synthesis").click()
    upload(page, "Reference", folder / "look.png")
    upload(page, "The mask to start from", folder / "mask.png")
    page.get_by_label("The masks' labels").locator("visible=true").click()
    page.get_by_role("option", name="celebamask_hq").click()
    page.wait_for_timeout(2000)
    plain = np.asarray(Image.open(apply_and_download(page, tmp_path / "plain.png")), int)
    assert (
        np.abs(plain - dranmodel.load(folder / "models/faces").synthesize(MASK, LOOK, labels="celebamask_hq")).max()
        <= 2
    )
    stroke(page, "Paint on the mask", (0.4, 0.5), (0.6, 0.5))
    assert np.abs(plain - Image.open(apply_and_download(page, tmp_path / "painted.png"))).max() > 2


def test_translation_by_domain(page, folder, tmp_path):
    page.get_by_role("tab", name="Translation").click()
    model = dranmodel.load(folder / "models/moods")
    upload(page, "Your photo", folder / "me.png")
    page.get_by_label("Or a domain's mean style").locator("visible=true").click()
    page.get_by_role("option", name=model.card.domains[1], exact=True).click()
    result = np.asarray(Image.open(apply_and_download(page, tmp_path / "out.png")), int)
    assert (
        np.abs(result - model.translate(PHOTO, domain=model.card.domains[1])).max() <= 2 < np.abs(result - PHOTO).max()
    )


def test_parsing_after_an_error(page, folder, tmp_path):
    page.get_by_role("tab", name="Parsing").click()
    upload(page, "Your photo", folder / "wall.png")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text(re.compile("^wall.png: no face was found"))).to_be_visible(timeout=30_000)
    upload(page, "Your photo", folder / "me.png")
    assert np.mean(np.asarray(Image.open(apply_and_download(page, tmp_path / "mask.png"))) == MASK) > 0.85


def test_it_is_private_limits_uploads_and_deletes_them_when_it_stops(server):
    address, process = server
    assert {own.laddr.ip for own in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    assert httpx.get(f"{address}/config").json()["analytics_enabled"] is False
    assert httpx.get(address, headers={"Host": "other.example"}).status_code == 400
    large, small = (
        httpx.post(f"{address}/gradio_api/upload", files={"files": ("a.png", bytes(n))}) for n in (51 << 20, 9)
    )
    assert (large.status_code, (stored := Path(small.json()[0])).exists()) == (413, True)
    process.terminate()
    process.wait(30)
    assert not stored.parents[1].exists()
