"""What the server remembers: challenges, teams and their entries."""
