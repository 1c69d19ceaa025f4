"""Export the pretrained models of benchmarks/verdicts.py: python benchmarks/pretrained.py FOLDER [NAME ...]

Each is written as NAME.DTYPE.pt2, with its sample input. It needs torch, timm, transformers and Hugging Face.
"""

import argparse
from pathlib import Path

import torch

DTYPES = ("float32", "float16", "bfloat16")
TEXT = "A compiler that changes what a program computes is worse than no compiler at all."


class Text(torch.nn.Module):
    """One result of a model that returns several."""

    def __init__(self, model: torch.nn.Module, result: str) -> None:
        super().__init__()
        self.model, self.result = model, result

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False)[self.result]


def resnet18(dtype: torch.dtype) -> tuple[torch.nn.Module, torch.Tensor]:
    import timm

    # Noise whose strength falls with its frequency, as a photograph's does.
    scales = (torch.nn.functional.interpolate(torch.randn(2, 3, n, n), 96, mode="bilinear") for n in (3, 8, 24, 96))
    return timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).to(dtype), (sum(scales) * 0.6).to(dtype)


def language_model(name: str, kind: str, result: str, dtype: torch.dtype) -> tuple[torch.nn.Module, torch.Tensor]:
    import transformers

    model = getattr(transformers, kind).from_pretrained(name, dtype=dtype)
    return Text(model, result), transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids


MODELS = {
    "resnet18": resnet18,
    "minilm": lambda dtype: language_model(
        "sentence-transformers/all-MiniLM-L6-v2", "AutoModel", "last_hidden_state", dtype
    ),
    "smollm2": lambda dtype: language_model(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", "logits", dtype
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        for dtype in DTYPES:
            torch.manual_seed(0)
            model, sample = MODELS[name](getattr(torch, dtype))
            program = torch.export.export(model.eval().requires_grad_(False), (sample,))
            torch.export.save(program, options.folder / f"{name}.{dtype}.pt2")
