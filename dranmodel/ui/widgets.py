"""Parts that several tabs have."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gradio as gr

from dranmodel.api.masks import Given, masked
from dranmodel.regions.schemes import SCHEMES, Scheme
from dranmodel.ui.studio import Studio

PRIVATE: dict[str, Any] = {"api_visibility": "private"}
Made = tuple[tuple[Any, Any], str, Any]  # Two pictures to compare, the file to download, and gate maps or None


def upload(label: str, height: int = 260) -> gr.Image:
    """The file arrives as it was saved."""
    return gr.Image(label=label, type="filepath", image_mode=None, sources=["upload"], buttons=[], height=height)


class Results:
    """A tab's right half."""

    def __init__(self, label: str, with_gates: bool) -> None:
        with gr.Column():
            with gr.Row():
                self._apply = gr.Button("Apply", variant="primary")
                self._download = gr.DownloadButton("Download", interactive=False)
            self._pair = gr.ImageSlider(label=label, interactive=False, format="png", buttons=["fullscreen"])
            self.wants_gates = gr.Checkbox(label="Show the gate maps", visible=with_gates)
            self._gates = gr.Image(elem_classes="gates", show_label=False, format="png", buttons=[], visible=False)

    def come_from(self, make: Callable[[dict[Any, Any]], Made], inputs: set[Any], studio: Studio) -> None:
        def show(values: dict[Any, Any]) -> tuple[Any, ...]:
            with studio.explaining():
                pair, file, gates = make(values)
            return pair, gr.DownloadButton(value=file, interactive=True), gr.Image(gates, visible=gates is not None)

        # First, so that the last result cannot be taken for this one.
        locked = self._apply.click(lambda: gr.DownloadButton(interactive=False), None, self._download, **PRIVATE)
        locked.then(show, inputs | {self.wants_gates}, [self._pair, self._download, self._gates], **PRIVATE)


def numbering(scheme: Scheme) -> gr.Dropdown:
    """Nothing is chosen at first, because a scheme is never guessed."""
    alike = [name for name, own in SCHEMES.items() if own.standard() == scheme] or [scheme.name]
    return gr.Dropdown(alike, value=None, label="The masks' labels")


class RegionReferences:
    """Further references, each for the regions ticked."""

    def __init__(self, regions: Iterable[str], count: int) -> None:
        self.rows, names = [], list(regions)
        with gr.Accordion("A reference per region", open=False):
            for number in range(2, 2 + count):
                with gr.Row():
                    photo, mask = upload(f"Reference {number}", 160), upload(f"Mask {number}, if not parsed", 160)
                    self.rows.append((photo, mask, gr.Dropdown(names, multiselect=True, label=f"Regions of {number}")))

    def inputs(self) -> set[Any]:
        return {part for row in self.rows for part in row}

    def chosen(self, values: Mapping[Any, Any]) -> dict[str, Given]:
        return {
            region: masked(values[photo], values[mask])
            for photo, mask, regions in self.rows
            if values[photo]
            for region in values[regions] or ()
        }
