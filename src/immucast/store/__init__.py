"""The multi-omics store and its downloaders."""
