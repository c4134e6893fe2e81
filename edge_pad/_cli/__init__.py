"""The command line. It parses and prints; the work is done elsewhere. Each command has a module."""

from edge_pad._cli.main import main
