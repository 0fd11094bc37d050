"""The server: a study to explore and download, and challenges on it (extra: web)."""
