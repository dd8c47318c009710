"""Reading and writing delimited text and Excel workbooks."""
