"""Tell a wrong model from a noisy one.

`survey` summarises the columns, `axes` bins them, `probes` propose shapes, `confirm` tests those
sceptically, `search` measures what they add up to, and `rules` decides. Each pass over the rows
gives sums that merge, so the same code serves memory and Dask.
"""
