"""`recipe: fast`: DRAN on faces aligned in an atlas, trained on targets that have positions."""
