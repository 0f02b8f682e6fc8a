"""The commands that remake the starters: `python -m everspike.recipes.NAME --help`."""
