"""A study, its run or a simulation as one HTML file that opens offline.

`findings` says what each table shows, in words, tables and `charts` of bounded size. `pages` puts those in
order, `html` writes them, and plotly.js draws the charts in the browser.
"""

from repomine.report.writing import write_report

__all__ = ["write_report"]
