"""`recipe: paper`: the DRAN paper's generator, trained with SCGAN's losses."""
