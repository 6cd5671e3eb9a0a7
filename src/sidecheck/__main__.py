from sidecheck.cli import app

app(prog_name="sidecheck")
