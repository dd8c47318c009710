"""The totals and subtotals among a file's rows."""
