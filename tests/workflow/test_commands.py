from dataclasses import dataclass

import pytest

import repomine as rm
from repomine.workflow import plan

REPOS = rm.repos("nowhere")


@dataclass
class Row:
    tree: str


def tool(**options):
    return rm.command(["node", "tool.js"], **{"rows": Row, **options})


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: rm.command("java -jar 'a b.jar'", rows=Row), r"write \['java', '-jar', 'a b.jar'\]"),
        (lambda: rm.command([], rows=Row), "starts with a program"),
        (lambda: rm.command(["tool", 3], rows=Row), "not 3"),
        (lambda: rm.command(["tool", "|", "jq"], rows=Row), "no shell"),
        (lambda: tool(rows=dict), "must be a dataclass"),
        (lambda: tool(timeout=3), "give --timeout"),
        (lambda: tool(verison=3), "no option verison"),
        (lambda: tool(keep=True, volatile=True), "both kept and volatile"),
        (lambda: tool()("item"), "only in a stream"),
        (lambda: REPOS.where(tool()), r"only be given to \.each"),
        (lambda: REPOS.each_batch(tool()), r"only be given to \.each"),
        (lambda: REPOS.each(tool(text=True)), "have no text"),
        (lambda: REPOS.commits().each(tool(columns=["mesage"])), "no column 'mesage'.*message"),
        (lambda: REPOS.files().each(tool(columns=["commit"])), "serve every snapshot"),
        (lambda: REPOS.files().each(tool()).each(tool(columns=["time"])), "serve every snapshot"),
        (lambda: REPOS.files().each(tool(tree=True)), "serve every snapshot"),
        (lambda: REPOS.issues().each(tool(tree=True)), "have no commit"),
        (lambda: REPOS.commits().each(tool()).each(tool(tree=True)), "two values named tree"),
    ],
)
def test_a_mistake_is_refused_at_once(mistake, error):
    with pytest.raises(rm.UsageError, match=error):
        mistake()


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["java", "-Xmx1g", "-jar", "lib/tool.jar"], "tool"),
        (["java", "-cp", "a.jar", "Main", "input.java"], "java"),
        (["python3", "-m", "lint", "setup.py"], "python3"),
        (["./count", "setup.py"], "count"),
    ],
)
def test_it_is_named_after_its_script_or_program(words, name):
    assert rm.command(words, rows=Row).name == name


def test_only_equal_commands_are_one_step():
    commands = [tool(), tool(), tool(name="other"), tool(version=2), rm.task(needs="gpu")(tool())]
    made, _ = plan.make({f"table{place}": REPOS.each(command) for place, command in enumerate(commands)})
    declared = [(task.name, task.declared.version, task.declared.needs) for task in made.all_tasks]
    assert declared == [("tool", None, ()), ("other", None, ()), ("tool", "2", ()), ("tool", None, ("gpu",))]


def test_what_it_needs_is_asked_of_this_machine(repo, mine):
    repo.commit()
    with pytest.raises(rm.UsageError, match="the task tool needs gpu"):
        mine({"rows": rm.repos(repo).each(tool(needs="gpu"))})
