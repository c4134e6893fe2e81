"""The page about a conversion. Importing its modules needs the convert extra."""
