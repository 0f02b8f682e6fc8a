"""The continual-learning benchmark: each method on a data set that arrives as a stream of tasks."""
