from cavity.cli import run

run()
