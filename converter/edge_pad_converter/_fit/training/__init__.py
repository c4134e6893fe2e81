"""Trained previews: a small network that learns to imitate the whole model. Only `descent` imports TensorFlow."""
