"""What tasks run on: the run, cache keys, folders, tracking, servers and the cluster."""
