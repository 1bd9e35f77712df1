"""Real parts and stand-ins that several tests share."""
