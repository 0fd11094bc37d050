"""The server: data explorer, API and challenges."""
