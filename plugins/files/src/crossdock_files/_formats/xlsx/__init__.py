"""A sheet of an Excel workbook, through python-calamine."""
