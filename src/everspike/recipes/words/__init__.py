"""How the `words` and `words-tiny` starters are made."""
