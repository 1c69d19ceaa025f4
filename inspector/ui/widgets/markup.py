"""Rich text that is safe by construction: a plain `str` is escaped wherever it goes, and only `Html` is not."""

from collections.abc import Iterable, Sequence
from html import escape

from inspector.ui.widgets.theme import Theme, code_font
from inspector.ui.widgets.wording import without_flags


class Html(str):
    """Text that is already markup, and so is not escaped."""

    __slots__ = ()


def join(parts: Iterable[str], between: str = "") -> Html:
    return Html(between.join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, *parts: str, **attributes: object) -> Html:
    """`look` names a class of `sheet`."""
    listed = "".join(
        f' {"class" if key == "look" else key}="{escape(str(value))}"' for key, value in attributes.items()
    )
    return Html(f"<{name}{listed}>{join(parts)}</{name}>")


def paragraph(*parts: str, look: str = "") -> Html:
    return tag("p", *parts, look=look)


def heading(text: str) -> Html:
    return paragraph(text.upper(), look="heading")


def span(text: str, look: str) -> Html:
    return tag("span", text, look=look)


def code(text: str) -> Html:
    return span(text, "code")


def box(text: str) -> Html:
    """Set apart in fixed-width type, with its line breaks and indentation kept."""
    lines = (
        "\N{NO-BREAK SPACE}" * (len(line) - len(line.lstrip(" "))) + line.lstrip(" ") for line in text.splitlines()
    )
    cell = tag("td", join(lines, "<br>"), look="box")
    return tag("table", tag("tr", cell), width="100%", cellpadding=7, cellspacing=0, look="spaced")


def table(rows: Iterable[Sequence[str]], look: str = "") -> Html:
    """The first column holds the rows' names."""
    lines = (
        tag("tr", tag("td", name, look="name"), *(tag("td", cell, look="cell") for cell in cells))
        for name, *cells in rows
    )
    return tag("table", *lines, cellspacing=0, look=look)


def tooltip(text: str) -> Html:
    """Qt guesses whether a tooltip is rich text; this one always is, and so also wraps."""
    return tag("qt", join(text.splitlines(), "<br>")) if text else Html()


def sentence(reason: str) -> str:
    """A reason that starts with a name, such as `conv2d`, keeps its small letter."""
    reason = without_flags(reason)
    first = reason.partition(" ")[0]
    text = reason[:1].upper() + reason[1:] if first.isalpha() else reason
    return text if text.endswith((".", "?", "!")) else f"{text}."


def number(value: float) -> str:
    return f"{value:.3g}"


def byte_size(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 3)
    return f"{size / 1024**power:.{4 if size >= 1000 * 1024**power else 3}g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def sheet(theme: Theme) -> str:
    fixed = f"font-family: {', '.join(map(repr, code_font().families()))}; font-size: 12px"
    colors = {
        name: getattr(theme, name) for name in ("muted", "good", "warning", "error", "added", "changed", "removed")
    }
    return f"""
    p {{ margin: 0 0 4px 0; line-height: 112%; }}
    a {{ color: {theme.accent}; text-decoration: none; }}
    .title {{ font-size: 15px; font-weight: bold; margin-bottom: 0; }}
    .heading {{ color: {theme.muted}; font-size: 11px; font-weight: bold; margin: 10px 0 3px 0; }}
    .code {{ {fixed}; }}
    .box {{ {fixed}; background: {theme.window}; }}
    .spaced {{ margin-top: 4px; margin-bottom: 6px; }}
    .reason {{ font-size: 12px; color: {theme.muted}; }}
    .small {{ font-size: 11px; }}
    .caption {{ font-size: 11px; color: {theme.muted}; }}
    .name {{ color: {theme.muted}; padding: 1px 10px 1px 0; white-space: nowrap; }}
    .cell {{ padding: 1px 8px 1px 0; }}
    {"".join(f".{name} {{ color: {color}; }}" for name, color in colors.items())}
    """
