"""From tables to figures, exports and the HTML page."""
