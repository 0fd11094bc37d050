"""The command line: each module parses one command, calls one workflow and prints."""
