"""`make bench`: each workload beside its strongest peers."""
