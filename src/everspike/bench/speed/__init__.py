"""The parts of `bench speed`. Each has `measure(store, subjects, terms)` and `tables(part)`."""
