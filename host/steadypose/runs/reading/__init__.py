"""The one reader of a stored run, for a folder or a recording. `run.StoredRun` is its face."""
