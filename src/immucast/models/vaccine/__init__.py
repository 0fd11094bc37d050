"""Models that rank a cohort's vaccine responses from its pre-vaccination values."""
