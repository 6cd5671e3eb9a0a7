"""Fill in a watch's templates, and keep their secrets out of XCom."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sidecheck.errors import SidecheckError, first_line, mask

_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_LOOKS_UP = re.compile(r"\b(var|conn)\b")


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def render(text: str, context: Any) -> str:
    # A native environment would turn "2024" into a number.
    jinja = context["dag"].get_template_env(force_sandboxed=True)
    try:
        return str(jinja.from_string(text).render(context))
    except Exception as error:
        raise SidecheckError(f'Cannot fill in "{text}": {first_line(error)}') from None


def shareable(templates: Iterable[str], context: Any) -> dict[str, str]:
    """Render the templates for XCom.

    If one yields a secret, only its run-specific parts are rendered.
    """
    found = {}
    for text in templates:
        whole = render(text, context)
        if mask(whole) == whole:
            found[text] = whole
        elif "{%" not in text:
            parts = [part for part in _EXPRESSION.findall(text) if not _LOOKS_UP.search(part)]
            found |= shareable([part for part in parts if part != text], context)
    return found


def fill(text: str, rendered: Mapping[str, str], context: Any) -> str:
    """Fill in a template from `rendered`, looking up the rest in variables and connections."""
    if text in rendered or not is_template(text):
        return rendered.get(text, text)
    refusal = SidecheckError(
        f'"{text}" yields a secret, which must not pass through XCom to the companion DAG. '
        "Give the secret an expression of its own, such as {{ var.value.token }}."
    )
    if "{%" in text:
        raise refusal
    lookups = {name: context[name] for name in ("dag", "var", "conn", "macros")}
    try:
        return _EXPRESSION.sub(
            lambda part: rendered[part[0]] if part[0] in rendered else render(part[0], lookups),
            text,
        )
    except SidecheckError:
        raise refusal from None
