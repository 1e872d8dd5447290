"""Label schemes and the regions made from them."""
