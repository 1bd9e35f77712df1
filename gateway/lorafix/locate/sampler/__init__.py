"""Learning a site by drawing places on the grid: for tags, floors, walls, and buildings that bend the map."""
