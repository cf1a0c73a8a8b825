from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from gradbook.batch.folds import arranged


def cell(source, *tags, prints=""):
    outputs = [new_output("stream", text=prints)] if prints else []
    return new_code_cell(source, metadata={"tags": list(tags)}, outputs=outputs)


def test_a_run_of_folds_is_one_fold_and_the_parameters_have_their_own():
    parameters, run, _, later, hidden = arranged(
        [
            cell("n = 1", "parameters", "hide-input"),
            cell("a = n", "hide-cell"),
            cell("b = a", "hide-input", prints="one"),
            cell("c = b", "hide-input", "optional", prints="two"),
            new_markdown_cell("Prose."),
            cell("d = c", "hide-input"),
            cell("e = d", "hide-cell", prints="not for the page"),
        ]
    )
    assert parameters.metadata.mystnb["code_prompt_show"] == "Show parameters"
    assert run.source.split("\n\n\n") == ["a = n", "b = a", "c = b"] and run.metadata.tags == ["hide-input"]
    assert [output.text for output in run.outputs] == ["one", "two"]
    assert (later.source, hidden.metadata.tags) == ("d = c", ["hide-cell"])


def test_visible_code_names_once_what_it_takes_from_a_fold():
    _, first, second, _, third = arranged(
        [
            cell("import numpy as np\nx = y = unused = 1", "hide-input"),
            cell("y = np.sqrt(x)"),
            cell("print(np.sqrt(y), x)"),
            cell("x = 2", "hide-input"),
            cell("print(np.sqrt(x))"),
        ]
    )
    assert "folded code above: `np`, `x`\n" in first.outputs[0].data["text/markdown"]
    assert second.outputs == []
    assert "folded code above: `x`\n" in third.outputs[0].data["text/markdown"]
