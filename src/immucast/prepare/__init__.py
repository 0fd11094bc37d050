"""From files or arrays to a study, and from a study to the matrix that models see."""
