"""A pygments lexer for IR text. It keeps no state, so any line can be coloured alone."""

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Punctuation, String, Text


class IRLexer(RegexLexer):
    name = "TorchScript IR"

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+", Text),
            (r"#.*", Comment),
            (r'"(?:\\.|[^"\\])*"', String),
            (r"%[\w.]+", Name.Variable),
            (r"(?:graph|block\d+)(?=\()|return\b|->", Keyword),
            (r"prim::(?:If|Loop)\b", Keyword),
            (r"\w+::\w+", Name.Function),
            (r"(\w+)(=)", bygroups(Name.Attribute, Punctuation)),  # type: ignore[no-untyped-call]
            (r"-?(?:\d+\.?\d*(?:e[-+]?\d+)?j?|inf\b|nan\b)", Number),
            (r"<\w+[^<>]*>|(?:True|False|None)\b", Number),
            (r"[A-Za-z_][\w.]*", Name.Class),
            (r".", Punctuation),
        ]
    }
