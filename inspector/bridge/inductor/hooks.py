"""Every private name of `torch.compile` that we use. Each hook is probed first, and none outlasts the recording."""

import functools
import importlib
import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any, NamedTuple, Protocol

import torch

from inspector.bridge.inductor.log import Convention, Role
from inspector.bridge.patching import patched
from inspector.ir.graph import SourceLocation

Proceed = Callable[[], Any]
"""Calls what was hooked, with the arguments that it was given."""

_RUNNING_PASSES = frozenset(
    {"pre_grad_passes", "fuse_fx", "joint_graph_passes", "post_grad_passes", "apply_gm_pass", "apply_graph_pass"}
    | {"fw_compiler_freezing", "_freeze", "freezing_passes", "codegen_and_compile", "compile_fx_forward"}
    | {"aot_stage2_inference", "aot_stage2_autograd", "_aot_stage2a_partition", "_call_user_compiler"}
)


class Frontend(NamedTuple):
    """What Dynamo knows of a graph that it hands to a back end."""

    module: Any
    examples: list[Any]
    function: str
    location: SourceLocation
    backend: str
    sources: dict[str, str]
    graph_break: str


class Pattern(NamedTuple):
    name: str
    source: SourceLocation | None
    is_lowering: bool


class SessionListener(Protocol):
    def backend(self, proceed: Proceed, frontend: Frontend) -> Any: ...
    def recompiling(self, reasons: list[str]) -> None: ...
    def inner(self, proceed: Proceed, module: Any, graph_id: Any, is_backward: bool) -> Any: ...


class Listener(Protocol):
    """Hears of the passes on one graph."""

    def phase(self, proceed: Proceed, name: str, module: Any) -> Any: ...
    def aot(self, proceed: Proceed, read: Callable[[Any], tuple[Any, Convention]]) -> Any: ...
    def traced(self, module: Any) -> None: ...
    def decomposition(self, proceed: Proceed, operator: Any, args: Any, kwargs: Any, tracing: "Tracing") -> Any: ...
    def run_pass(self, proceed: Proceed, module: Any, label: str, function: Any, is_switchable: bool) -> Any: ...
    def boundary(self, module: Any) -> None: ...
    def pattern(self, proceed: Proceed, pattern: Pattern, graph: Any, node: Any) -> None: ...
    def declined(self, pattern: Pattern, node: Any, check: SourceLocation | None) -> None: ...


def source_of(function: Any) -> SourceLocation | None:
    function = _innermost(function)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return SourceLocation(code.co_filename, code.co_firstlineno) if code else None


def name_of(function: Any) -> str:
    function = _innermost(function)
    return str(getattr(function, "__name__", type(function).__name__))


def _innermost(function: Any) -> Any:
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return function


# Dynamo


def _backend(listener: SessionListener, proceed: Proceed, output: Any, module: Any, *_: Any, **__: Any) -> Any:
    sources, examples = {}, output.example_inputs()
    for node in module.graph.nodes:
        source = getattr(node.meta.get("grapharg"), "source", None)
        if node.op == "get_attr":
            source = (getattr(output, "param_name_to_source", None) or {}).get(node.target)
        if source is not None:
            sources[node.name] = source.name() if callable(source.name) else source.name
    code, backend = output.root_tx.f_code, output.compiler_fn
    backend = getattr(backend, "_torchdynamo_orig_backend", backend)
    backend_name = getattr(backend, "_compiler_name", None) or getattr(backend, "compiler_name", name_of(backend))
    function = code.co_name.removeprefix("torch_dynamo_resume_in_").partition("_at_")[0]
    place = SourceLocation(code.co_filename, code.co_firstlineno)
    reason = _graph_break(getattr(module, "compile_subgraph_reason", None))
    return listener.backend(proceed, Frontend(module, list(examples), function, place, backend_name, sources, reason))


def _graph_break(reason: Any) -> str:
    if not getattr(reason, "graph_break", False):
        return ""
    where = "".join(f" at {frame.filename}:{frame.lineno}" for frame in reason.user_stack[-1:])
    return str(reason.reason).strip().partition("\n")[0].rstrip(".") + where


def _recompiling(listener: SessionListener, proceed: Proceed, *_: Any, **__: Any) -> Any:
    reasons = proceed()
    listener.recompiling(list(map(str, reasons)))
    return reasons


def is_failure(error: BaseException) -> bool:
    """Dynamo also uses exceptions to start again, and to give a frame up to eager."""
    kinds = (getattr(torch._dynamo.exc, name, ()) for name in ("BackendCompilerFailed", "ShortenTraceback"))
    return isinstance(error, tuple(kinds))


def cause_of(error: BaseException) -> BaseException:
    while inner := getattr(error, "inner_exception", None):
        error = inner
    return error


def forget_compiled_code() -> None:
    torch.compiler.reset()


# AOT


def _aot(listener: Listener, proceed: Proceed, state: Any, *_: Any, **__: Any) -> Any:
    def read(capture: Any) -> tuple[Any, Convention]:
        nodes = list(capture.graph_module.graph.nodes)
        inputs = [_role(node.meta.get("desc")) for node in nodes if node.op == "placeholder"]
        outputs = list(map(_role, nodes[-1].meta["desc"]))
        outputs = outputs[len(outputs) - len(nodes[-1].args[0]) :]  # Tokens for effects have been taken out.
        aliases = {
            index: info.base_idx
            for index, info in enumerate(state.fw_metadata.output_info)
            if info.output_type.name in ("alias_of_input", "is_input")
        }
        return capture.graph_module, Convention(inputs, outputs, aliases, state.needs_autograd)

    return listener.aot(proceed, read)


def _role(descriptor: Any) -> Role:
    match type(descriptor).__name__:
        case "PlainAOTInput":
            return Role("input", descriptor.idx)
        case "ParamAOTInput" | "BufferAOTInput":
            return Role("held", descriptor.target)
        case "SyntheticBaseAOTInput" | "ViewBaseAOTInput" if (view := _role(descriptor.base_of)).kind == "input":
            return Role("base", view.which)
        case "TangentAOTInput":
            output = _role(descriptor.output)
            return Role("tangent", output.which) if output.kind == "output" else Role("zeros")
        case "PlainAOTOutput":
            return Role("output", descriptor.idx)
        case "InputMutationAOTOutput":
            return _role(descriptor.mutated_input)._replace(kind="written")
        case "GradAOTOutput":
            return _role(descriptor.grad_of)._replace(kind="gradient")
    return Role("other", type(descriptor).__name__)


def _traced(listener: Listener, proceed: Proceed, *_: Any, **__: Any) -> Any:
    module = proceed()
    listener.traced(module)
    return module


class Tracing:
    """The state of `make_fx` at an operator that it may decompose."""

    def __init__(self, mode: Any, operator: Any) -> None:
        self._tracer, self.graph = mode.tracer, mode.tracer.graph
        self.function = mode.decomposition_table[operator]

    def node_of(self, tensor: Any) -> Any:
        tracked = None if tensor is None else self._tracer.tensor_tracker.get(tensor)
        return getattr(getattr(tracked, "proxy", None), "node", None)


def _decomposition(listener: Listener, proceed: Proceed, mode: Any, operator: Any, args: Any, kwargs: Any) -> Any:
    if operator not in (getattr(mode, "decomposition_table", None) or ()):
        return proceed()
    return listener.decomposition(proceed, operator, args, kwargs, Tracing(mode, operator))


# Inductor


def _phase(name: str, position: int = 0) -> Callable[..., Any]:
    return lambda listener, proceed, *args, **_: listener.phase(proceed, name, args[position])


def _inner(listener: SessionListener, proceed: Proceed, module: Any, *_: Any, **options: Any) -> Any:
    # `torch.compile(options=...)` takes effect further in than the back end's hook, and could switch a cache on again.
    with without_caches():
        return listener.inner(proceed, module, options.get("graph_id"), bool(options.get("is_backward")))


def generated_code(compiled: Any) -> str:
    return getattr(compiled, "source_code", None) or ""


def watch_calls(compiled: Any, watch: Callable[[Callable[[list[Any]], Any], list[Any]], Any]) -> None:
    """`watch` is given the generated code's own function and the list of its arguments, at each call."""
    if function := getattr(compiled, "current_callable", None):
        compiled.current_callable = functools.partial(watch, function)


def has_compiler() -> bool:
    try:
        importlib.import_module("torch._inductor.cpp_builder").get_cpp_compiler()
    except Exception as error:
        return not lacks_compiler(error)
    return True


def lacks_compiler(error: BaseException | None) -> bool:
    while error is not None and type(cause_of(error)).__name__ != "InvalidCxxCompiler":
        error = error.__cause__ or error.__context__
    return error is not None


def code_that_is_never_called() -> Any:
    def call(arguments: list[Any]) -> Any:
        raise RuntimeError("no code was generated")

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


def runs_passes(code: CodeType) -> bool:
    """Whether it is one of the functions that call one pass after another."""
    return code.co_name in _RUNNING_PASSES and "torch" in code.co_filename


def is_helper(code: CodeType) -> bool:
    """Whether it edits a graph only on another's behalf."""
    return code.co_filename.endswith("pattern_matcher.py") and code.co_name != "stable_topological_sort"


def name_to_disable(code: CodeType, caller: CodeType) -> str | None:
    """A function is replaced in the module where its caller looks it up."""
    for module in map(inspect.getmodule, (caller, code)):
        if module and getattr(getattr(module, code.co_name, None), "__code__", None) is code:
            return f"{module.__name__}:{code.co_name}"
    return None


def _observed_pass(listener: Listener, proceed: Proceed, observer: Any, function: Any) -> Any:
    is_switchable, owner = has_option("disabled_passes"), getattr(function, "__self__", None)
    if isinstance(owner, importlib.import_module(_MATCHER).PatternMatcherPass):  # It may be bound past our hook.
        proceed = _with_checks_heard(listener, proceed, owner)
    return listener.run_pass(proceed, observer.gm, observer.passname, function, is_switchable)


def _observer_edge(listener: Listener, proceed: Proceed, observer: Any, *_: Any) -> Any:
    listener.boundary(observer.gm)
    return proceed()


def _pattern_pass(listener: Listener, proceed: Proceed, patterns: Any, graph: Any) -> Any:
    module, name = getattr(graph, "owning_module", graph), patterns.pass_name or _variable_of(patterns)
    return listener.run_pass(_with_checks_heard(listener, proceed, patterns), module, name, None, False)


def _variable_of(patterns: Any) -> str:
    """Freezing's tables of patterns have no names but those of their variables."""
    variables = getattr(sys.modules.get("torch._inductor.fx_passes.freezing_patterns"), "__dict__", {})
    return next((name for name, held in variables.items() if held is patterns), "pattern_matcher")


class _HeardCheck:
    """A pattern's own check, which tells the listener of each match that it turns down."""

    def __init__(self, listener: Listener, entry: Any) -> None:
        self.check, self._listener, self._entry = entry.extra_check, listener, entry

    def __call__(self, match: Any) -> Any:
        verdict = self.check(match)
        # The truth of a symbol is not asked for, as that would add a guard.
        if not isinstance(verdict, torch.SymBool) and not verdict and match.nodes:
            self._listener.declined(_pattern_of(self._entry), match.nodes[-1], source_of(_own_check(self.check)))
        return verdict


def _with_checks_heard(listener: Listener, proceed: Proceed, patterns: Any) -> Proceed:
    def run() -> Any:
        with ExitStack() as undo:
            for entry in (entry for row in list(patterns.patterns.values()) for entry in row):
                if not isinstance(entry.extra_check, _HeardCheck):
                    undo.callback(setattr, entry, "extra_check", entry.extra_check)
                    entry.extra_check = _HeardCheck(listener, entry)
            return proceed()

    return run


def _closure(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if name in ("extra_check", "replace_fn", "search_fn")}


def _own_check(check: Any) -> Any:
    """A replacement's check is wrapped in one that traces the pattern again with the real shapes."""
    return _closure(check).get("extra_check", check) if inspect.isfunction(check) else check


def _pattern_name(function: Any) -> str:
    """A handler with a stock name is one of a family, and the function that makes the family says more."""
    name, qualified = name_of(function), str(getattr(function, "__qualname__", ""))
    return qualified.partition(".")[0].removeprefix("_register_") if name in ("fn", "_") and qualified else name


def _pattern_of(entry: Any) -> Pattern:
    function, check = getattr(entry, "handler", None), getattr(entry.extra_check, "check", entry.extra_check)
    if function is None and inspect.isfunction(check):
        function = _closure(check).get("search_fn")
    name = getattr(entry, "pattern_name", None) or (_pattern_name(function) if function else type(entry).__name__)
    return Pattern(name, function and source_of(function), type(entry).__name__ == "LoweringPatternEntry")


def _pattern(listener: Listener, proceed: Proceed, entry: Any, match: Any, graph: Any, node: Any) -> None:
    listener.pattern(proceed, _pattern_of(entry), graph, node)


def lowered_by(target: Any) -> tuple[str, list[Any]] | None:
    """For the handler that a lowering pattern leaves as a node's target: its name, and the nodes that it matched."""
    match = target.args[0] if isinstance(target, functools.partial) and target.args else None
    return (_pattern_name(target.func), list(match.nodes)) if match and type(match).__name__ == "Match" else None


# Settings


@contextmanager
def _patched(module: str, **settings: Any) -> Iterator[None]:
    config = importlib.import_module(module)
    with config.patch({name: value for name, value in settings.items() if hasattr(config, name)}):
        yield


@contextmanager
def without_caches() -> Iterator[None]:
    """A hit skips the passes, and a graph with a rewrite left out must not be stored. Compiled C++ is still kept."""
    with (
        _patched("torch._inductor.config", fx_graph_cache=False, fx_graph_remote_cache=False),
        _patched("torch._functorch.config", enable_autograd_cache=False, enable_remote_autograd_cache=False),
    ):
        yield


@contextmanager
def without_tracebacks() -> Iterator[None]:
    """Fake tensors log each error that they raise, which for a program that is ill-formed is then reported anyway."""
    logger = logging.getLogger("torch._subclasses.fake_tensor")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def with_backward_at_once() -> Any:
    return _patched("torch._functorch.config", force_non_lazy_backward_lowering=True)


def keeping_parameters() -> Any:
    return _patched("torch._inductor.config", freezing_discard_parameters=False)


def compile_graph(module: Any, arguments: list[Any]) -> Any:
    """Hand an ATen graph to Inductor, as Dynamo would on a first call: with fixed sizes."""
    fake_mode = torch._subclasses.FakeTensorMode(
        allow_non_fake_inputs=True, shape_env=torch.fx.experimental.symbolic_shapes.ShapeEnv(), static_shapes=True
    )
    compile_fx = importlib.import_module(_COMPILE).compile_fx
    # Without this AOT tracing makes every size symbolic, whatever the mode says.
    fixed = {"ignore_shape_env": True} if "ignore_shape_env" in inspect.signature(compile_fx).parameters else {}
    with torch._guards.tracing(torch._guards.TracingContext(fake_mode)):
        return compile_fx(module, arguments, **fixed)


def with_options(options: dict[str, Any]) -> Any:
    return importlib.import_module("torch._inductor.config").patch(options)


_OURS = ("fx_graph_cache", "fx_graph_remote_cache", "compile_threads", "freezing_discard_parameters")


def changed_options() -> dict[str, Any]:
    config, changed = importlib.import_module("torch._inductor.config"), {}
    for name, entry in config._config.items():
        if hasattr(entry, "default") and name not in _OURS and not getattr(entry, "alias", None):
            value = functools.reduce(getattr, name.split("."), config)
            # A setting that the environment gives, as `TORCHINDUCTOR_FREEZING` does, has become its own default.
            if value != entry.default or (name == "freezing" and value):
                changed[name] = value
    return changed


def has_option(name: str) -> bool:
    return name in importlib.import_module("torch._inductor.config")._config


class Hook(NamedTuple):
    module: str
    name: str
    arity: int
    """How many positional arguments it must take."""
    handler: Callable[..., Any]
    shows: str


_COMPILE, _MATCHER = "torch._inductor.compile_fx", "torch._inductor.pattern_matcher"
_OBSERVER, _DECOMPOSITIONS = "torch.fx.passes.graph_transform_observer", "single decompositions"

DYNAMO_HOOKS = (
    Hook("torch._dynamo.output_graph", "OutputGraph.call_user_compiler", 2, _backend, "any graph"),
    Hook("torch._dynamo.convert_frame", "get_and_maybe_log_recompilation_reasons", 2, _recompiling, "recompilations"),
)
INNER_HOOKS = (Hook(_COMPILE, "_compile_fx_inner", 2, _inner, "the forward and backward graphs, or generated code"),)
PASS_HOOKS = (
    Hook("torch._functorch.aot_autograd", "aot_stage1_graph_capture", 2, _aot, "the graphs after the pre-grad passes"),
    Hook("torch._functorch._aot_autograd.graph_capture", "_create_graph", 2, _traced, _DECOMPOSITIONS),
    Hook("torch.fx.experimental.proxy_tensor", "maybe_handle_decomp", 4, _decomposition, _DECOMPOSITIONS),
    Hook(_COMPILE, "_recursive_pre_grad_passes", 2, _phase("pre_grad"), "the pre-grad phase"),
    Hook(_COMPILE, "_recursive_joint_graph_passes", 1, _phase("joint_graph"), "the joint-graph phase"),
    Hook("torch._inductor.freezing", "freeze", 3, _phase("freezing", 1), "the freezing phase"),
    Hook(_COMPILE, "_recursive_post_grad_passes", 1, _phase("post_grad"), "the post-grad phase"),
    Hook(_OBSERVER, "GraphTransformObserver.apply_gm_pass", 2, _observed_pass, "the names of passes"),
    Hook(_OBSERVER, "GraphTransformObserver.apply_graph_pass", 2, _observed_pass, "the names of passes"),
    Hook(_OBSERVER, "GraphTransformObserver.__enter__", 1, _observer_edge, "the names of passes"),
    Hook(_MATCHER, "PatternMatcherPass.apply", 2, _pattern_pass, "declined matches"),
    Hook(_MATCHER, "GraphPatternEntry.apply", 4, _pattern, "single patterns"),
    Hook(_MATCHER, "ReplacementPatternEntry.apply", 4, _pattern, "single patterns"),
    Hook(_MATCHER, "LoweringPatternEntry.apply", 4, _pattern, "single patterns"),
)


def install(hooks: Sequence[Hook], listener: Callable[[], Any], undo: ExitStack) -> list[str]:
    """`listener` gives whoever listens now, or None. Return what this PyTorch cannot show, for lack of a hook."""
    unseen = []
    for hook in hooks:
        *path, name = hook.name.split(".")
        try:
            owner = functools.reduce(getattr, path, importlib.import_module(hook.module))
            signature = inspect.signature(vars(owner)[name])
            signature.bind_partial(*range(hook.arity))
        except (ImportError, AttributeError, KeyError, TypeError):
            unseen.append(hook.shows)
            continue
        undo.enter_context(patched(owner, name, _hooked(hook.handler, listener, signature)))
    return list(dict.fromkeys(unseen))


def _hooked(handler: Callable[..., Any], find: Callable[[], Any], signature: inspect.Signature) -> Any:
    def call(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if (listener := find()) is None:
            return original(*args, **kwargs)
        given, named = (args, kwargs) if not kwargs else ((bound := signature.bind(*args, **kwargs)).args, bound.kwargs)
        return handler(listener, lambda: original(*args, **kwargs), *given, **named)

    return call


def disable_function(qualified_name: str, undo: ExitStack) -> None:
    """Make a function of a graph do nothing. The name is `module:function`, in the module that calls it."""
    module, _, name = qualified_name.partition(":")
    owner = sys.modules.get(module) if module.startswith(("torch._inductor.", "torch._functorch.")) else None
    if owner and name in vars(owner):
        undo.enter_context(patched(owner, name, lambda original, graph=None, *_, **__: graph))
