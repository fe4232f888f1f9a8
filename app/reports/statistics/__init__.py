"""Reports: figures for a period, as a table with a total and a trend."""
