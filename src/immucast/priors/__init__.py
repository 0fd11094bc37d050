"""Reading, merging, checking and suggesting priors."""
