"""Being a node: listening to the neighbours and beaconing, alone or within the daemon."""
