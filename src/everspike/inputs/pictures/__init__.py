"""What the image front end does to pixels."""
