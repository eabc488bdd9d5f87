"""The two papers' baselines and protocols, and fine-tuning. A search imports none of it."""
