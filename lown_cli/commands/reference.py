"""Prints docs/commands.md, made from each command's --help."""

import click

from lown_cli.commands.main import main

INTRODUCTION = """\
# Commands

`make docs` writes this page from `--help`.

For shell completion, add this line to `~/.bashrc`. For zsh, write `zsh_source`.

```sh
eval "$(_LOWN_COMPLETE=bash_source lown)"
```
"""


def reference() -> str:
    root = click.Context(main, info_name="lown", terminal_width=100, **main.context_settings)
    contexts = [click.Context(command, root, name) for name, command in main.commands.items()]
    sections = (
        f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```\n"
        for context in (root, *contexts)
    )
    return INTRODUCTION + "".join(sections)


if __name__ == "__main__":
    click.echo(reference(), nl=False)
