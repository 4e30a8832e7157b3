"""Labels for recorded decisions."""
