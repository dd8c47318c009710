"""From delimited text or a workbook to rows of text."""
