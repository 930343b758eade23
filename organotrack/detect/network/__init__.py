"""`network`: small U-Nets that find nuclei, and their training."""
