"""The parser's tab."""

from typing import Any

import gradio as gr

from dranmodel.photos.grid import overlay
from dranmodel.photos.resize import resize_mask
from dranmodel.photos.write import mask_picture
from dranmodel.regions.schemes import FACE
from dranmodel.ui import widgets
from dranmodel.ui.painting import legend
from dranmodel.ui.studio import Studio, needed, shown


def tab(studio: Studio) -> None:
    with gr.Row():
        with gr.Column():
            source = widgets.upload("Your photo")
            gr.HTML(legend(FACE))
        results = widgets.Results("Photo and mask", with_gates=False)

    def parse(values: dict[Any, Any]) -> widgets.Made:
        photo = needed(values[source], "your photo")
        mask, small = needed(studio.parser, "a parser").parse(photo, "all"), shown(photo)
        pair = small, overlay(small, resize_mask(mask, *small.shape[:2]), FACE)
        return pair, studio.saved(mask_picture(mask, FACE), photo, "mask"), None

    results.come_from(parse, {source}, studio)
