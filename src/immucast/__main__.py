from immucast.cli.main import run

run()
