"""Classes from a few examples, without gradients."""
