"""Reading outside databases. It knows no Django."""
