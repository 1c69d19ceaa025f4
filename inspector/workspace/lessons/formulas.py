"""The formulas in a lesson, such as `count('relu') > 2`. They are parsed as Python, and never run as it."""

import ast
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any

from inspector.errors import InspectorError, did_you_mean
from inspector.workspace.lessons.facts import FACTS, Fact, Moment
from inspector.workspace.lessons.references import position_named

BRACED = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
"""A formula in prose. A doubled brace stands for itself."""

_LONGEST = 400
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FOR_ANY_FACT: dict[type, Callable[..., Any]] = {ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Not: operator.not_}
_GRAMMAR = (ast.Constant, ast.Call, ast.Name, ast.keyword, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Load)
_ALLOWED = {*_GRAMMAR, ast.And, ast.Or, *_ARITHMETIC, *_FOR_ANY_FACT}


def within(prose: str) -> list[str]:
    return [formula for formula in BRACED.findall(prose) if formula]


def parse(formula: str) -> ast.expr:
    try:
        if len(formula) > _LONGEST:
            raise InspectorError(f"it is longer than {_LONGEST} characters")
        tree = ast.parse(" ".join(formula.split()), mode="eval").body
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        for node in ast.walk(tree):
            _check(node, called)
    except (SyntaxError, ValueError, MemoryError, InspectorError) as error:
        problem = error.msg if isinstance(error, SyntaxError) else error
        raise InspectorError(f"the formula `{formula[:_LONGEST]}` cannot be read: {problem}") from None
    return tree


def _check(node: ast.AST, called: set[ast.expr]) -> None:
    is_odd_constant = isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float)
    if type(node) not in _ALLOWED or is_odd_constant:
        raise InspectorError("it may hold only facts, numbers, quoted text, + - * /, comparisons, and, or and not")
    if isinstance(node, ast.Name) and node not in called:
        raise InspectorError(f"write {node.id}() for a fact, or '{node.id}' for text")
    if not isinstance(node, ast.Call):
        return
    name = ast.unparse(node.func)
    if name not in FACTS:
        raise InspectorError(f"there is no fact called {name}{did_you_mean(name, FACTS)}")
    names = list(inspect.signature(FACTS[name]).parameters)[1:]
    is_quoted = all(isinstance(given, ast.Constant) and isinstance(given.value, str) for given in node.args)
    if len(node.args) != len(names) or not is_quoted or any(keyword.arg != "at" for keyword in node.keywords):
        raise InspectorError(f"write {name}({', '.join(map(repr, names))}), with at='end' or the like if need be")


def evaluate(formula: str, moment: Moment) -> Fact:
    result: Fact = _value(parse(formula), moment)
    return result


def _value(node: ast.expr, moment: Moment) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            steps = [position_named(moment.work.journal, _value(keyword.value, moment)) for keyword in node.keywords]
            there = Moment(moment.work, steps[0]) if steps else moment
            return FACTS[name](there, *(_value(given, moment) for given in node.args))
        case ast.BoolOp():
            return (all if isinstance(node.op, ast.And) else any)(_value(part, moment) for part in node.values)
        case ast.UnaryOp():
            return _apply(node.op, _value(node.operand, moment))
        case ast.BinOp():
            return _apply(node.op, _value(node.left, moment), _value(node.right, moment))
        case ast.Compare():
            sides = [_value(side, moment) for side in (node.left, *node.comparators)]
            return all(_apply(sign, *sides[index : index + 2]) for index, sign in enumerate(node.ops))
    return ast.literal_eval(node)


def _apply(sign: ast.AST, *operands: Fact) -> Any:
    if type(sign) in _FOR_ANY_FACT:
        return _FOR_ANY_FACT[type(sign)](*operands)
    if texts := [operand for operand in operands if isinstance(operand, str)]:
        raise InspectorError(f"{texts[0]!r} is not a number")
    try:
        return _ARITHMETIC[type(sign)](*operands)
    except ArithmeticError as error:
        raise InspectorError(str(error)) from None
