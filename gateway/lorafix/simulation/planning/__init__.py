"""What to expect of a site before it is built. Pure functions; docs/planning.md gives the method."""
