"""Short programs that use exported models."""
