"""The parts from which `from_files` and `from_arrays` make a study."""
