"""A tab for each task that has a model."""

import html
from collections.abc import Callable
from functools import partial

import gradio as gr

from dranmodel.ui import editing, parsing, synthesis
from dranmodel.ui.studio import Studio

_TABS: dict[str, Callable[[Studio, str], None]] = {
    "makeup": partial(editing.tab, task="makeup"),
    "synthesis": synthesis.tab,
    "translation": partial(editing.tab, task="translation"),
}
_HOUR = 3600


def page(studio: Studio) -> gr.Blocks:
    with gr.Blocks(title="DRAN", analytics_enabled=False, delete_cache=(_HOUR, _HOUR), fill_width=True) as blocks:
        gr.Markdown("## DRAN\nThese models alter real people's faces. Use photos whose subjects agree.")
        for task, tab in _TABS.items():
            if cards := studio.cards[task]:
                with gr.Tab(task.capitalize()):
                    for name, card in cards.items():
                        with gr.Tab(name):
                            demo = ["A demo model, trained on drawn data."] * card.demo
                            gr.HTML(html.escape(" ".join([*demo, *(f"Data: {terms}." for terms in card.terms)])))
                            tab(studio, name)
        if studio.parser is not None:
            with gr.Tab("Parsing"):
                parsing.tab(studio)
    return blocks
