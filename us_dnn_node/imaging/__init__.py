"""From a frame to an image and a mask."""
