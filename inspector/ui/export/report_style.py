"""The report's style sheet, in the window's colours. It follows the reader's choice of light or dark."""

from inspector.ui.widgets.theme import DARK, LIGHT, Theme

_COLOURS = "window base alternate border text muted canvas added changed removed good warning error"
_RULES = """
* { box-sizing: border-box; }
body { margin: 0; background: var(--window); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 980px; margin: 0 auto; padding: 28px 20px 48px; overflow-wrap: anywhere; }
header, section { background: var(--base); border: 1px solid var(--border); border-radius: 10px; padding: 20px 24px; }
header { border-top: 4px solid var(--tone); }
section { margin-top: 16px; }
h1 { margin: 2px 0 8px; font-size: 26px; line-height: 1.3; }
h2, .eyebrow, dt, th { color: var(--muted); font-size: 12px; font-weight: 600; }
h2, .eyebrow { margin: 0 0 10px; letter-spacing: .06em; text-transform: uppercase; }
h3 { margin: -6px 0 6px; font-size: 19px; }
h4 { margin: 20px 0 6px; font-size: 14px; }
h4 span { margin-left: 10px; color: var(--muted); font-weight: 400; }
p, ul { margin: 8px 0; }
.lead { font-size: 17px; }
.muted, caption, figcaption { color: var(--muted); font-size: 13px; }
dl { display: flex; flex-wrap: wrap; gap: 10px 32px; margin: 16px 0 0; padding-top: 14px; }
dl { border-top: 1px solid var(--border); }
dd { margin: 0; }
.same { --tone: var(--good); } .lossy { --tone: var(--warning); } .different, .broken { --tone: var(--error); }
.verdict { padding: .1em .55em; border-radius: 1em; color: var(--tone); font-weight: 600; white-space: nowrap; }
.verdict { background: color-mix(in srgb, var(--tone) 12%, transparent); }
h1 .verdict { margin-right: 6px; }
.note { margin-left: 10px; color: var(--error); font-size: 13px; font-weight: 600; }
code, pre { font: 13px/1.55 ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; }
pre { margin: 8px 0; padding: 10px 14px; border-radius: 6px; background: var(--window); white-space: pre-wrap; }
.diff { padding: 8px 0; }
.diff span { display: block; padding: 0 14px 0 46px; text-indent: -32px; }
.added { --tone: var(--added); } .removed { --tone: var(--removed); } .changed { --tone: var(--changed); }
.added, .removed, .changed { background: color-mix(in srgb, var(--tone) 16%, transparent); }
.hunk { color: var(--muted); }
.python :is(.k, .kn, .kc, .ow) { color: var(--keyword); }
.python :is(.nf, .nd, .nb) { color: var(--operator); }
.python [class^="s"] { color: var(--string); }
.python [class^="m"] { color: var(--number); }
.python [class^="c"] { color: var(--comment); }
figure { margin: 16px 0 0; padding-bottom: 8px; border: 1px solid var(--border); border-radius: 6px; }
figure { overflow: hidden; background: var(--canvas); text-align: center; }
img { max-width: 100%; }
.scrolls { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
caption { caption-side: bottom; padding-top: 6px; text-align: left; }
th, td { padding: 5px 0 5px 18px; text-align: right; white-space: nowrap; }
td { border-top: 1px solid var(--border); }
:is(th, td):first-child { padding-left: 0; text-align: left; white-space: normal; }
@media print { body { background: none; } figure, tr { break-inside: avoid; } }
"""


def style_sheet() -> str:
    return f"{_variables(LIGHT)}\n@media (prefers-color-scheme: dark) {{ {_variables(DARK)} }}{_RULES}"


def _variables(theme: Theme) -> str:
    colours = {name: getattr(theme, name) for name in _COLOURS.split()} | dict(theme.syntax)
    return f":root {{ color-scheme: {theme.name}; {''.join(f'--{k}: {v}; ' for k, v in colours.items())}}}"
