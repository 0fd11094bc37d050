"""What could make a score false."""
