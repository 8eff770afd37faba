"""A study, its run or a simulation as one HTML file that opens offline.

Python reduces the data to `parts` of bounded size, `page` lays them out, and plotly.js draws the charts.
"""

from repomine.report.writing import write_report

__all__ = ["write_report"]
