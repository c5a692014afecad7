"""From a piece to the image that a network reads. These modules are exported into the model file."""
