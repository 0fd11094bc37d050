"""Tables, cytometry exports and FCS files."""
