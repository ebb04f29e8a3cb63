"""The work that runs in worker processes. It never touches the store, so a worker needs no disk."""
