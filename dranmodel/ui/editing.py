"""The tab of a model that edits a photo: makeup, or translation."""

from typing import Any

import gradio as gr

from dranmodel.api.masks import masked
from dranmodel.regions.schemes import FACE
from dranmodel.ui import widgets
from dranmodel.ui.painting import painted_area, surface
from dranmodel.ui.studio import Studio, needed, shown

_FACES = ["largest", "all", *range(1, 10)]


def tab(studio: Studio, name: str, task: str) -> None:
    model, is_makeup = studio.model(name), task == "makeup"
    with gr.Row():
        with gr.Column():
            with gr.Row():
                source, reference = widgets.upload("Your photo"), widgets.upload("Reference")
            domain = gr.Dropdown(
                model.card.domains, value=None, label="Or a domain's mean style", visible=not is_makeup
            )
            regions = gr.CheckboxGroup(model.regions, value=model.regions, label="Regions")
            with gr.Row():
                strengths = {own: gr.Slider(0, 1, 1, step=0.05, label=f"Strength: {own}") for own in model.regions}
            with gr.Row():
                face = gr.Dropdown(_FACES, label="Face, counted from the left")
                tone = gr.Radio(["own", "reference"], value="own", label="Skin tone")
            others = widgets.RegionReferences(model.regions, 2)
            with gr.Accordion("Paint where to edit", open=False):
                drawing = surface("Leave it blank to edit everywhere", ["#ff00aa"])
            with gr.Accordion("Masks, instead of a parser's", open=studio.parser is None), gr.Row():
                masks = widgets.upload("Your photo's mask", 160), widgets.upload("The reference's mask", 160)
                labels = widgets.numbering(FACE)
        results = widgets.Results("Before and after", with_gates=is_makeup)

    def background(photo: str | None) -> Any:
        with studio.explaining():
            return photo and shown(photo)

    def edit(values: dict[Any, Any]) -> widgets.Made:
        photo = masked(needed(values[source], "your photo"), values[masks[0]])
        style, own = values[reference] and masked(values[reference], values[masks[1]]), others.chosen(values)
        inputs = {"labels": values[labels], "parser": studio.parser, "face": values[face]}
        options = {"regions": values[regions], "strength": {key: values[strengths[key]] for key in values[regions]}}
        options |= {"skin_tone": values[tone], "area": painted_area(values[drawing]), **inputs}
        options["reference_for"] = {key: given for key, given in own.items() if key in values[regions]}
        if is_makeup:
            result = model.transfer(photo, needed(style, "a reference"), **options)
        else:
            result = model.translate(photo, style, domain=None if style else values[domain], **options)
        maps = model.gate_maps(photo, style, **inputs) if values[results.wants_gates] else None
        return (shown(values[source]), shown(result)), studio.saved(result, values[source], name), maps

    source.change(background, source, drawing, **widgets.PRIVATE)
    controls = {source, reference, domain, regions, *strengths.values(), face, tone, drawing, *masks, labels}
    results.come_from(edit, controls | others.inputs(), studio)
