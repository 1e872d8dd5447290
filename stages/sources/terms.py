"""What each dataset's owners allow. It travels with the shards, and with every model trained on them."""

from stages.params.schema import Dataset

_TERMS = {
    "mt": "Makeup Transfer (Li et al., 2018): no terms stated; treat it as research only",
    "celebamask_hq": "CelebAMask-HQ (Lee et al., 2020): non-commercial research; no passing on",
    "cityscapes": "Cityscapes (Cordts et al., 2016): non-commercial; no passing on",
    "morph": "MORPH II: licensed by UNC Wilmington",
    "rafd": "RaFD (Langner et al., 2010): scientific use, granted to each researcher",
}


def terms_of(dataset: Dataset, drawn: bool) -> str:
    usual = "Drawn by this project; it shows no real person" if drawn else _TERMS.get(dataset.layout)
    return dataset.terms or usual or "Not stated; ask whoever collected the photos"
