"""Show results as text, JSON, plots and HTML, from plain records alone."""
