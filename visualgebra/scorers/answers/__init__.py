"""What answers teach: one correction round any scorer."""
