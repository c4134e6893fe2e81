"""Scripts that regenerate the figures in docs/."""
