"""Colours under an embedded profile, such as a phone's Display P3, to sRGB."""

from functools import lru_cache
from io import BytesIO

from PIL import Image, ImageCms


def to_srgb(picture: Image.Image, profile: bytes) -> Image.Image:
    """Convert an RGB or CMYK picture. Like a viewer, this ignores a profile that is unusable."""
    transform = _transform(profile, picture.mode)
    return transform.apply(picture) if transform else picture


@lru_cache(4)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
