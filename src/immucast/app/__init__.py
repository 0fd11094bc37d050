"""`immucast app`: a private page that leads from spreadsheets to a report."""
