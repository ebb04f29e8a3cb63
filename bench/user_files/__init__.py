"""Users' tables and arrays, as people really save them."""
