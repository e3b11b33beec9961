"""From a data set to trained replicas."""
