"""Reading tables of any format, and writing files."""
