"""A site of simulated nodes on a simulated channel. Seeded, with no I/O and no clock of its own."""
