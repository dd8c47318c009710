"""Pouring tables into a workbook that somebody has designed."""
