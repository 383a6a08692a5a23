"""The body solve: one figure of rigid bones for each person, moved through time by least squares."""
