"""Clinical tasks: their repetitions, and what is measured of each."""
