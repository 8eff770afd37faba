"""A study, its run or a simulation as one HTML file that opens offline.

A study draws its own page with the `kit`, in `parts` and `charts` of bounded size. `pages` puts those in
order, and adds what needs no study: any table, the failures, the run and the simulation. `html` writes it
all, and plotly.js draws the charts in the browser.
"""
