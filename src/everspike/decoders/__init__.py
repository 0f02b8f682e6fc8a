"""Files and folders to pixels, sound samples and events."""
