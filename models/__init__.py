"""The PAD paper's seven networks and the demo model, with the scripts that train them."""
