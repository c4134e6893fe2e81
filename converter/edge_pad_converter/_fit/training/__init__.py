"""Trained previews: a small network that learns to imitate the whole model. Only `descent` imports TensorFlow."""

from edge_pad_converter._fit.training.previews import TrainedPreviews, trained_previews
