"""How good a mask or an image is."""
