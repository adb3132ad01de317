"""Start-up beside `llm` on each big provider, and Claude's cache over a long loop.

python benchmarks/providers.py [--runs N] [short_answers] [cache_reads]

`llm` is taken from PATH, and needs its plugins llm-anthropic and llm-gemini.
"""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from compare import ANSWER, main, ratio, report, verdict
from timing import ARCLI, Bench, race

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.anthropic_server import AnthropicServer, thinks, uses

# The README's example.
_README_AGENT = """\
prompt: You answer arithmetic questions. Load the skill and follow it.
skills: [math-calculator]
allowed_commands: [echo, bc]
"""
# For each provider: arcli's name for a model, llm's name, and the one plugin that llm loads.
_MODELS = {
    "OpenAI": ("openai/gpt-5.4-mini", "m", ""),
    "Anthropic": ("anthropic/claude-sonnet-5", "claude-sonnet-5", "llm-anthropic"),
    "Gemini": ("gemini/gemini-flash-latest", "gemini-flash-latest", "llm-gemini"),
}
_GOOGLE = "https://generativelanguage.googleapis.com"
_ROUNDS = 30


def short_answers(bench: Bench, runs: int) -> None:
    origin = bench.url.removesuffix("/v1")
    variables = [
        *(f"ANTHROPIC_BASE_URL={origin}", "ANTHROPIC_API_KEY=sk-benchmark"),
        *(f"GOOGLE_GEMINI_BASE_URL={origin}", "GEMINI_API_KEY=k", "LLM_GEMINI_KEY=k"),
    ]
    bench.write("agents/sums.yaml", _README_AGENT)
    skill = "skills/math-calculator"
    shutil.copytree(Path(__file__).parents[1] / skill, bench.folder / skill)
    for provider, (ours, theirs, plugin) in _MODELS.items():
        commands = {
            "arcli": [ARCLI, "run", "plain", "hi", "-m", ours],
            "arcli, README's agent": [ARCLI, "run", "sums", "hi", "-m", ours],
        }
        if shutil.which("llm"):
            settings = [f"LLM_LOAD_PLUGINS={plugin}"]
            if plugin == "llm-gemini":
                settings.append(f"PYTHONPATH={_redirected_gemini_plugin(bench, origin)}")
            commands["llm"] = [*settings, "llm", "-m", theirs, "hi"]
        contenders = {
            name: partial(bench.time, ["env", *variables, *command], ANSWER)
            for name, command in commands.items()
        }
        results = race(contenders, runs)
        report(f"{provider}: start to a short answer", results, "llm", 0.3)
        if "llm" in results:
            ratio(results, "llm", 0.3, subject="arcli, README's agent")


def _redirected_gemini_plugin(bench: Bench, origin: str) -> Path:
    """llm-gemini has no setting for its address, so `llm` gets a copy with the address replaced."""
    python = Path(shutil.which("llm") or "").resolve().with_name("python")
    find = "from importlib.util import find_spec; print(find_spec('llm_gemini').origin)"
    source = Path(subprocess.check_output([python, "-c", find], text=True).strip()).read_text()
    if _GOOGLE not in source:
        raise SystemExit("This version of llm-gemini cannot be pointed at the scripted server.")
    return bench.write("plugin/llm_gemini.py", source.replace(_GOOGLE, origin)).parent


def cache_reads(bench: Bench, runs: int) -> None:
    """The prompt has about 3,000 tokens, and each round adds about 1,000."""
    bench.write("agents/words.py", "def look_up() -> str:\n    return 'word ' * 750")
    agent = f"prompt: {'word ' * 2400}\ntools: [{{function: 'words.py:look_up'}}]\nmax_rounds: 40"
    bench.write("agents/loop.yaml", agent)
    with AnthropicServer() as server:
        for _ in range(_ROUNDS - 1):
            server.script([thinks(), uses("look_up")])
        server.script(ANSWER)
        variables = [f"ANTHROPIC_BASE_URL={server.origin}", "ANTHROPIC_API_KEY=sk-benchmark"]
        bench.time(["env", *variables, ARCLI, "run", "loop", "go", "-m", "claude-opus-5-5"], ANSWER)
    reads = sum(usage["cache_read_input_tokens"] for usage in server.usages)
    total = sum(sum(usage.values()) - usage["output_tokens"] for usage in server.usages)
    print(f"\nClaude, {len(server.usages)} rounds, {len(server.refusals)} requests refused")
    share = reads / total
    print(f"  cache reads: {share:.1%} of {total:,} tokens  {verdict(1 - share, 0.15)} (≥ 85%)")


if __name__ == "__main__":
    main((short_answers, cache_reads), __doc__)
