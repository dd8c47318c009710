"""One module for each product. Those that need an extra are imported only when they are used."""
