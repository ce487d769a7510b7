def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula.

    >>> as_text("=1+1"), as_text("TI101")
    ("'=1+1", 'TI101')
    """
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
