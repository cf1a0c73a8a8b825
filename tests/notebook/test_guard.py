"""A small chapter in a real kernel, run in the orders in which readers run it."""

import re
import sys
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jupyter_client.manager import KernelManager

CELLS = {
    "parameters": "eta: float = 0.1\nK: int = 3\nseed: int = 0",
    "read": """
from gradbook.checks import Positive
from gradbook.display import say
from gradbook.experiments.settings import Settings
class Small(Settings):
    eta: Positive = 7.0
    K: int
    seed: int
p = Small.read(globals())
""",
    "rule": "def rule(x): return 2 * x",
    "run": "run = [rule(p.eta) for _ in range(p.K)]",
    "result": "say(f'sum {sum(run):g}')",
}


class Screen:
    """Each cell's source and outputs, kept as JupyterLab keeps them."""

    def __init__(self, client, reader=True):
        self.client, self.reader, self.sources, self.outputs = client, reader, dict(CELLS), {}
        self.run("reset", FRESH)

    def run(self, cell, source=None, tags=()):
        self.sources[cell], self.outputs[cell] = source or self.sources[cell], {}
        content = {
            "code": self.sources[cell],
            "silent": False,
            "allow_stdin": self.reader,
            "stop_on_error": False,
        }
        metadata = {"cellId": cell, "tags": [*tags, cell]}
        self.client.shell_channel.send(self.client.session.msg("execute_request", content, metadata=metadata))
        while (body := self.client.get_iopub_msg(timeout=120)["content"]).get("execution_state") != "idle":
            text = body.get("text") or "".join(body.get("traceback", [])[-1:])
            text = text or next(iter(body.get("data", {}).values()), "")
            output = body.get("transient", {}).get("display_id") or uuid.uuid4()
            next((old for old in self.outputs.values() if output in old), self.outputs[cell])[output] = text
        return self[cell]

    def edit(self, cell, old, new):
        return self.run(cell, self.sources[cell].replace(old, new))

    def run_all(self):
        return [self.run(cell) for cell in CELLS][-1]

    def __getitem__(self, cell):
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(self.outputs[cell].values()))


# As good as a restart, which would take seconds each time.
FRESH = """
import sys
from gradbook.notebook.guard import guard
shell = get_ipython()
shell.ast_transformers.clear()
for hooks in shell.events.callbacks.values():
    hooks[:] = [hook for hook in hooks if "Guard" not in repr(hook)]
guard.cache_clear()
shell.reset()
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    manager = KernelManager()
    manager.kernel_spec.argv[0] = sys.executable
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.delenv("TQDM_DISABLE", raising=False)
        manager.start_kernel(extra_arguments=["--HistoryManager.hist_file=:memory:"])
    client = manager.client()
    client.start_channels()
    client.wait_for_ready()
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def screen(client):
    screen = Screen(client)
    assert screen.run_all() == "sum 0.6"
    return screen


def test_running_cells_again_or_editing_a_comment_changes_nothing(screen):
    screen.edit("rule", "2 * x", "2 * x  # twice")
    for cell in ("parameters", "read", "rule"):
        assert screen.run(cell) == ""
    assert screen["result"] == screen.run("result") == "sum 0.6"


@pytest.mark.parametrize(
    ("cell", "old", "new", "name"), [("parameters", "0.1", "0.2", "eta"), ("rule", "2", "4", "rule")]
)
def test_a_change_takes_results_down_until_they_are_computed_again(screen, cell, old, new, name):
    screen.edit(cell, old, new)
    assert screen["result"].startswith(f"Out of date: `{name}` has changed")
    assert screen.run("result").startswith(f"Not run: `{name}` has changed")
    assert screen.run_all() == "sum 1.2"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.1", "-1", "eta: should be greater than 0"),
        ("eta", "etta", "did you mean eta?"),
        ("K:", "k:", "did you mean K?"),
        ("K: int = 3", "K: int = 3\netta = 0.3", "did you mean eta?"),
    ],
)
def test_nothing_goes_on_after_a_refused_parameter(screen, old, new, message):
    screen.edit("parameters", old, new)
    assert message in screen.run("read")
    assert screen.run("run").startswith("Not run") and screen.run("result").startswith("Not run")
    screen.run("parameters", CELLS["parameters"])
    assert screen.run_all() == "sum 0.6"


def test_nothing_goes_on_after_a_syntax_error(screen):
    assert "SyntaxError" in screen.edit("parameters", "0.1", "0.1)")
    assert all(screen.run(cell).startswith("Not run") for cell in ("read", "run", "result"))


def test_a_deleted_line_means_the_default_and_says_so(screen):
    screen.edit("parameters", "eta: float = 0.1", "")
    assert screen.run_all() == "sum 42" and "no line for eta" in screen["read"]


def test_a_renamed_rule_does_not_live_on(screen):
    screen.edit("rule", "def rule", "def mine")
    assert "should define `rule`" in screen.run("run")


def test_a_parameter_of_the_readers_own_counts_like_any(screen):
    screen.edit("parameters", "K: int = 3", "K: int = 3\nbeta: float = 10")
    screen.sources["rule"] = "def rule(x): return beta * x"
    assert screen.run_all() == "sum 3"
    screen.edit("parameters", "10", "20")
    assert screen.run("result").startswith("Not run: `beta`")


def test_a_readers_cell_can_keep_an_old_result(screen):
    screen.run(str(uuid.uuid4()), "old = run")
    screen.edit("parameters", "0.1", "0.2")
    screen.run_all()
    assert screen.run(str(uuid.uuid4()), "print(old[0], run[0])") == "0.2 0.4\n"


def test_a_readers_cell_can_change_what_the_chapter_takes(screen):
    helper = str(uuid.uuid4())
    screen.run(helper, "factor = 4")
    screen.sources["rule"] = "def rule(x): return factor * x"
    assert screen.run_all() == "sum 1.2"
    screen.run(helper, "factor = 6")
    assert screen.run("result").startswith("Not run: `factor`") and screen.run_all() == "sum 1.8"
    screen.run(helper, "eta = 0.3")
    assert screen.run("result").startswith("Not run: `eta`")


def test_a_later_cell_that_reuses_a_name_stops_nothing(screen):
    for _ in range(2):
        screen.run("loop", "for K, rule in [(9, None)]: pass")
        assert screen["result"] == screen.run("result") == screen.run_all() == "sum 0.6"


STEPS = st.sampled_from([*CELLS, "eta=0.1", "eta=0.5", "eta=-1", "rule=2", "rule=3"])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(STEPS, min_size=4, max_size=10))
def test_in_any_order_a_result_on_screen_is_that_of_the_code_on_screen(client, steps):
    screen, now = Screen(client), {"eta": 0.1, "rule": 2.0}
    screen.run_all()
    for step in steps:
        name, _, value = step.partition("=")
        if value:
            now[name] = float(value)
            cell, old = ("parameters", "0.1") if name == "eta" else ("rule", "2")
            screen.run(cell, CELLS[cell].replace(old, value))
        else:
            screen.run(name)
        right = f"sum {3 * now['eta'] * now['rule']:g}"
        assert screen["result"] == right or screen["result"].startswith(("Not run", "Out of date"))
    assert (screen.run_all() == right) == (now["eta"] > 0)


def test_papermill_is_told_of_a_misspelt_name(client):
    screen = Screen(client, reader=False)
    screen.run("parameters")
    screen.run("injected", "# Parameters\netta = 0.3\n")
    assert "did you mean eta?" in screen.run("read")


def test_papermills_cell_in_a_saved_run_leaves_the_other_parameters(screen):
    screen.run("parameters")
    screen.run("injected", "# Parameters\nK = 5\nseed = 1\n")
    assert [screen.run(cell) for cell in ("read", "run", "result")][-1] == "sum 1"


def test_a_solution_shows_its_results_in_one_fold(screen):
    shown = screen.run("answer", "say('first'); say('second')", tags=["solution"])
    assert re.fullmatch(r"<details>\s*<summary>.*</summary>\s*first\s*second\s*</details>", shown)


def test_a_slow_cell_shows_its_progress_and_leaves_nothing(screen):
    slow = """
import threading
from gradbook.parallel import parallel_map
seen, publish = threading.Event(), get_ipython().display_pub.publish
def spy(data, **options):
    publish(data, **options)
    if "Working:  50%" in data["text/plain"]:
        seen.set()
get_ipython().display_pub.publish = spy
waited = parallel_map(lambda wait: not wait or seen.wait(60), [False, True])
del get_ipython().display_pub.publish
assert all(waited)
"""
    assert screen.run("slow", slow) == ""


def test_colab_gets_still_figures_since_its_widgets_are_too_old(screen):
    question = "from gradbook.notebook import has_reader; print(has_reader())"
    assert screen.run("asks", question) == "True\n"
    in_colab = f"sys.modules['google.colab'] = sys\n{question}\ndel sys.modules['google.colab']"
    assert screen.run("asks", f"import sys\n{in_colab}") == "False\n"
