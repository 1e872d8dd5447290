"""Use the web page as a person would, in Chromium."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Locator, Page, sync_playwright

from dranmodel.errors import DranError
from stages.cluster.processes import await_listening, free_port

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
# The browser's own calls home end at a name that does not resolve.
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# Download is disabled while a result is made, which may be too briefly for polling to see.
_MARK_NEXT_RESULT = """own => {
    own.dataset.fresh = false;
    new MutationObserver(() => own.dataset.fresh = !own.disabled).observe(own, {attributeFilter: ["disabled"]});
}"""


@contextmanager
def served(models: Path) -> Iterator[tuple[str, subprocess.Popen]]:
    port = free_port()
    command: list[str | Path] = [Path(sys.executable).with_name("dran"), "ui", "--models", models, "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            if not await_listening(server, port):
                raise DranError("`dran ui` did not start")
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()


@contextmanager
def browser() -> Iterator[Page]:
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE) as own:
        page = own.new_page(viewport={"width": 1400, "height": 1300})
        page.set_default_timeout(30_000)
        yield page


def block(page: Page, label: str) -> Locator:
    return page.locator(".block:visible", has=page.get_by_text(label, exact=True)).last


def upload(page: Page, label: str, file: Path) -> None:
    own = block(page, label)
    if (remove := own.get_by_label("Remove Image")).count():
        remove.click()
    own.locator("input[type=file]").set_input_files(file)
    own.locator("img").wait_for()


def apply_and_download(page: Page, target: Path) -> Path:
    button = page.get_by_role("button", name="Download")
    button.evaluate(_MARK_NEXT_RESULT)
    page.get_by_role("button", name="Apply").click()
    with page.expect_download() as download:
        button.and_(page.locator("[data-fresh=true]")).click()
    download.value.save_as(target)
    return target
