"""From videos to a plot of a knee's angle: python 04_plot_a_knee.py VIDEOS. It needs Matplotlib."""

import sys

import matplotlib.pyplot as plt

import steadypose

run = steadypose.process(sys.argv[1], "knee-results")
person = max(run.people.values(), key=lambda it: len(it.times))  # whoever stayed longest
plt.plot(person.times, person.angles["knee_angle_r"])
plt.gca().set(xlabel="time (s)", ylabel="right knee flexion (degrees)")
plt.savefig("knee.png")
