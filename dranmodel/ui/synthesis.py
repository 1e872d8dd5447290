"""The tab of a model that paints a mask."""

from typing import Any

import gradio as gr
import numpy as np

from dranmodel.api.masks import masked
from dranmodel.photos.resize import resize_mask
from dranmodel.ui import widgets
from dranmodel.ui.painting import css, legend, painted_mask, surface
from dranmodel.ui.studio import Studio, needed

_DRAWN_HEIGHT = 512


def tab(studio: Studio, name: str) -> None:
    model, card = studio.model(name), studio.cards["synthesis"][name]
    scheme, shape = card.scheme, (_DRAWN_HEIGHT, _DRAWN_HEIGHT * card.width // card.height)
    palette = np.array(scheme.palette(), np.uint8)
    with gr.Row():
        with gr.Column():
            with gr.Row():
                start, reference = widgets.upload("The mask to start from"), widgets.upload("Reference")
            with gr.Row():
                labels, reference_mask = widgets.numbering(scheme), widgets.upload("Its mask, if not parsed", 160)
            take = gr.Button("Start from the reference's own mask")
            drawing = surface("Paint on the mask", [css(tuple(palette[number])) for number in scheme.regions.values()])
            gr.HTML(legend(scheme))
            others = widgets.RegionReferences(scheme.regions, 2)
        results = widgets.Results("Mask and picture", with_gates=True)
    layout = gr.State()

    def opened(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (mask := resize_mask(mask, *shape)), palette[mask]

    def from_file(file: str | None, numbering: str | None) -> Any:
        with studio.explaining():
            return opened(model.layout(file, numbering)) if file and numbering else gr.skip()

    def from_reference(photo: str | None, mask: str | None, numbering: str | None) -> Any:
        with studio.explaining():
            return opened(model.layout_of(masked(needed(photo, "a reference"), mask), numbering, studio.parser))

    def paint(values: dict[Any, Any]) -> widgets.Made:
        mask = painted_mask(needed(values[layout], "a mask, and choose its labels,"), values[drawing], scheme)
        style = values[reference] and masked(values[reference], values[reference_mask])
        small = resize_mask(mask, card.height, card.width)
        inputs = {"labels": values[labels], "parser": studio.parser}
        result = model.paint(small, style, reference_for=others.chosen(values), **inputs)
        maps = model.gate_maps(needed(style, "a reference"), **inputs) if values[results.wants_gates] else None
        return (palette[mask], result.resize(shape[::-1])), studio.saved(result, values[start] or "mask", name), maps

    gr.on([start.change, labels.change], from_file, [start, labels], [layout, drawing], **widgets.PRIVATE)
    take.click(from_reference, [reference, reference_mask, labels], [layout, drawing], **widgets.PRIVATE)
    results.come_from(paint, {layout, drawing, start, reference, reference_mask, labels} | others.inputs(), studio)
