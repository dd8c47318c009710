"""From a table to delimited text or a workbook."""
