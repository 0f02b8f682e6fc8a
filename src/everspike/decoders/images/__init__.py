"""Picture files, arrays and Pillow images to upright, opaque, 8-bit pixels.

Importing this package imports Pillow.
"""

from everspike.decoders.images.picture import Picture, open_picture

__all__ = ["Picture", "open_picture"]
