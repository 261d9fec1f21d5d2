from lown_cli.commands.main import main

main(prog_name="lown")
