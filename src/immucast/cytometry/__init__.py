"""From FCS files, gates, exports and clusters to a feature table."""
