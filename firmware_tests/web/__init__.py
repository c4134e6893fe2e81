"""The tests of `edge-pad serve` and its page."""
