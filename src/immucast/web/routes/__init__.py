"""The addresses of the site. None of them is given the full store."""
