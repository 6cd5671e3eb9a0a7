"""The layout of --help.

Typer's own layout shows Python's types, such as "--dry-run <bool>" and "--tag <list[str]>". This one
shows what a person types.
"""

from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

SECTIONS = {
    "Write contracts": ("fit", "discover", "refit", "diff", "import", "export"),
    "Check data": ("validate", "run", "compare", "sql"),
    "Look at results": ("incidents", "rows", "dashboard", "report", "lineage", "decisions"),
    "Decide on incidents": (
        "acknowledge",
        "accept",
        "dismiss",
        "quieten",
        "snooze",
        "retire",
        "undo",
    ),
    "Run in production": ("alerts", "prometheus", "prune", "pipeline"),
}

# What an option's value is called, where that is not the option's own name in capitals.
_VALUES = {
    "--against": "SOURCE",
    "--data": "PATH",
    "--dbt": "DIR",
    "--decision": "N",
    "--delivery": "N",
    "--every": "LENGTH",
    "--expect": "NAME",
    "--expect-from": "FILE",
    "--good": "FILE",
    "--group": "ID",
    "--holidays": "COUNTRY",
    "--ignore": "COLUMN",
    "--incident": "ID",
    "--keep-days": "N",
    "--key": "COLUMN",
    "--match": "GLOB",
    "--output": "FILE",
    "--owner": "NAME",
    "--parent": "NAME",
    "--project": "DIR",
    "--sensitive": "COLUMN",
    "--time-column": "COLUMN",
    "--timezone": "ZONE",
    "--to": "CHOICE",
    "--tolerance": "SHARE",
    "--until": "DATE",
    "--who": "NAME",
    "--why": "TEXT",
    "--workers": "N",
}


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = ["[OPTIONS]"]
        for argument in self.params:
            if not isinstance(argument, TyperOption):
                name = _argument_name(argument) + ("..." if argument.nargs == -1 else "")
                pieces.append(name if argument.required else f"[{name}]")
        return pieces

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        types = get_type_hints(self.callback)
        arguments, options = [], []
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperOption):
                options.append(_option_row(parameter, types.get(parameter.name or "")))
            else:
                arguments.append((_argument_name(parameter), getattr(parameter, "help", "")))
        _write_section(formatter, "Arguments", arguments)
        _write_section(formatter, "Options", options)


class CommandGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        self.format_help_text(ctx, formatter)
        summaries = {}
        for name, command in self.commands.items():
            summaries[name] = (command.help or "").partition("\n\n")[0]
        if ctx.parent is None:
            for title, names in SECTIONS.items():
                _write_section(formatter, title, [(name, summaries.pop(name)) for name in names])
        _write_section(formatter, "Commands", list(summaries.items()))
        options = [p for p in self.get_params(ctx) if isinstance(p, TyperOption)]
        _write_section(formatter, "Options", [_option_row(option, None) for option in options])
        formatter.write_paragraph()
        formatter.write_text(f"For a command's options, run: {ctx.command_path} COMMAND --help")


def use_layout(app: typer.Typer) -> None:
    """Gives this layout to all commands that have been added to `app`, and to their subcommands."""
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance is not None
        group.cls = CommandGroup
        use_layout(group.typer_instance)


def _argument_name(argument: Any) -> str:
    return str(argument.metavar or argument.name).strip("[].").upper()


def _option_row(option: TyperOption, annotation: Any) -> tuple[str, str]:
    spelling = ", ".join(option.opts)
    sentences = [option.help or ""]
    if option.is_flag:
        return spelling, sentences[0]
    value = option.metavar or _VALUES.get(option.opts[0], option.opts[0].lstrip("-").upper())
    if choices := _choices(annotation):
        sentences.append(f"One of: {', '.join(choices)}.")
    if option.multiple:
        sentences.append("Can be repeated.")
    if option.required:
        sentences.append("Required.")
    elif option.default not in (None, ""):
        default = "the current folder" if str(option.default) == "." else option.default
        sentences.append(f"By default, {default}.")
    return f"{spelling} {value}", " ".join(sentences)


def _choices(annotation: Any) -> tuple[str, ...]:
    """The values of a Literal, which may be optional."""
    for member in (annotation, *get_args(annotation)):
        if get_origin(member) is Literal:
            return get_args(member)
    return ()


def _write_section(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)
