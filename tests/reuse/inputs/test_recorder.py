"""One table never mixes rows that were made from different inputs, and no harmless rerun is refused."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

import repomine as rm
from repomine.reuse.inputs.exempt import is_exempt_path

FIRST_CELL = ".fetchall()[-1][0]"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("word = cached()", "the file word"),
        ("word = os.listdir('words')[0]", "the folder words"),
        ("word = glob.glob('*', root_dir='words')[0]", "the list of files that match words/*"),
        ("word = next(HERE.rglob('words/*')).name", "project/**/words/*"),
        ("word = 'first' if (HERE / 'words/first').exists() else 'second'", "project/words/first"),
        ("word = 'second' if os.path.isfile('words/second') else 'first'", "the presence of words/second"),
        ("word = 'first' if os.path.getsize('word') == 5 else 'second'", "the file word"),
        ("word = os.getenv('wo'.upper() + 'RD')", "the environment variable WORD"),
        ("word = dict(os.environ)['WORD']", "the environment variable WORD"),
        ("word = output('echo $WORD', shell=True)", "the environment variable WORD"),
        ("word = output(['say'])", "the program say"),
        ("word = output('true | cat word', shell=True)", "the file word"),
        ("import sayer; word = sayer.WORD", "the library sayer"),
        ("word = importlib.import_module('plugin').WORD", "plugin.py"),
        (f"import duckdb; word = duckdb.sql(\"FROM 'word.csv'\"){FIRST_CELL}", "the file word.csv"),
        (f"import duckdb; word = duckdb.sql(f\"FROM '{{HERE}}/word.csv'\"){FIRST_CELL}", "project/word.csv"),
        ("import polars; word = polars.read_csv(HERE / ('wo' + 'rd.csv'.lower()))[0, 0]", "project/word.csv"),
        (
            "from concurrent.futures import ThreadPoolExecutor\n"
            "word = ThreadPoolExecutor().submit(pathlib.Path('word').read_text).result()",
            "the file word",
        ),
    ],
)
@pytest.mark.sampled(every=2)
def test_a_changed_input_is_named(scene, body, named):
    scene.write(body)
    scene.say("first")
    scene.succeeds()
    scene.say("second")
    scene.repos[0].commit()
    assert named in scene.is_refused()
    assert scene.words() == ["first", "first"]
    assert not scene.calls


def test_a_declared_input_counts_though_nobody_sees_it_read(scene):
    scene.write("word = output('cat wor[d]s/*', shell=True)", "inputs=['words/', 'typo']")
    scene.say("first")
    assert "declares the input typo, which is not there" in scene.succeeds()
    (scene.folder / "words/first").write_text("edited")
    assert "the input words has changed" in scene.is_refused()


def test_a_database_counts_with_its_log(scene):
    scene.write("(word,) = database('labels.db').execute('SELECT * FROM labels').fetchone()")
    with closing(sqlite3.connect("labels.db", isolation_level=None)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; CREATE TABLE labels AS SELECT 'first'")
        scene.succeeds()
        editor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        scene.succeeds()
        editor.execute("""UPDATE labels SET "'first'" = 'second'""")
        assert "the file labels.db has changed" in scene.is_refused()


def test_mounted_drives_and_shared_memory_hold_inputs():
    for path in ("/run/media/ann/stick/labels.csv", "/run/user/1000/gvfs/share/a", "/dev/shm/labels"):
        assert not is_exempt_path(path, by_library=True)
    assert not is_exempt_path("/etc/study/rules", by_library=False)
    assert is_exempt_path("/etc/hosts", by_library=True)


def test_a_versioned_result_serves_only_the_same_inputs(scene):
    scene.write("word = cached()", "version=1")
    scene.say("first")
    scene.succeeds()
    said = scene.succeeds(out="hit")
    assert "Repositories: 0 mined now, 2 reused whole. Calls of tasks: 0 made, 2 reused." in said
    assert not scene.calls
    scene.say("second")
    scene.is_refused(out="hit")  # Though it never called the task, it knows the input.
    assert "Calls of tasks: 2 made, 0 reused." in scene.succeeds(out="miss")
    assert scene.words("miss") == ["second", "second"]


def test_an_input_that_changes_in_mid_run_stops_it(scene):
    scene.write("word = open('word').read(); output('echo more >> wor[d]', shell=True, executable='bash')")
    scene.say("first")
    assert "the file word has changed" in scene.is_refused()


def test_what_is_no_input_refuses_no_rerun(scene, monkeypatch):
    scene.write(
        """
with tempfile.NamedTemporaryFile() as scratch:
    open(scratch.name).read()
counter = pathlib.Path("counter")
counter.write_text(counter.read_text() + "." if counter.exists() else "")
output("date +%N > made", shell=True, env={**os.environ, "MINE": "1"}); open("made").read()
if not os.path.isdir("shards"):
    os.mkdir("shards")
glob.glob("shards/*"); open(f"shards/{item.id}", "w").close()
open("/proc/self/stat").read(); os.getenv("SLURM_JOB_ID"); os.getenv("TMPDIR"); os.listdir()
os.getenv("SSL_CERT_FILE"); glob.glob("words/*.csv"); list(HERE.glob("words/*.txt"))
word = "same"
"""
    )
    for number in "123":
        scene.say(number)
        monkeypatch.setenv("SLURM_JOB_ID", number)
        monkeypatch.setenv("SSL_CERT_FILE", number)
        scene.repos[0].commit({"a": number})
        said = scene.succeeds()
    assert "Repositories: 1 mined now, 1 reused whole. Calls of tasks: 1 made, 1 reused." in said
    assert rm.load("out").manifest.work.jobs_reused == 1


def test_a_librarys_part_under_a_name_of_its_own_is_no_input(scene):
    library = scene.folder / "site-packages/outer"
    (library / "vendor").mkdir(parents=True)
    (library / "vendor/inner.py").write_text("")
    (library / "__init__.py").write_text("import sys; sys.path.append(__path__[0] + '/vendor'); import inner")
    scene.write("import outer; word = 'same'")
    scene.succeeds()
    scene.succeeds()


def test_a_tasks_own_database_is_no_input_even_if_its_first_call_only_reads(scene):
    scene.write(
        """
with database("memo.db") as memo:
    if item.name == "b":
        memo.execute("INSERT INTO seen VALUES (?)", [item.id])
word = "same"
"""
    )
    with closing(sqlite3.connect("memo.db")) as memo:
        memo.execute("CREATE TABLE seen (id)")
    for number in "12":
        scene.repos[1].commit({"b": number})
        scene.succeeds()
        assert scene.calls


@pytest.mark.parametrize("cloned_by", ["task", "user"])
def test_a_tasks_own_clone_is_no_input(scene, cloned_by):
    (repo,) = scene.repos = scene.repos[:1]
    scene.write(
        f"""
if not os.path.exists("clone"):
    output(["git", "clone", {str(repo.path)!r}, "clone"])
output(["git", "fetch"], cwd="clone")
output(["git", "-C", "clone", "checkout", item.id])
word = "".join(path.read_text() for path in sorted(pathlib.Path("clone").glob("[ab]")))
""",
        stream="commits()",
    )
    if cloned_by == "user":
        repo.git("clone", str(repo.path), str(scene.folder / "clone"))
        time.sleep(0.05)  # So that its files are older than the first call.
    repo.commit({"b": "x"})
    repo.commit({"a": "2"})
    scene.succeeds()
    repo.commit({"b": "y"})
    scene.succeeds()
    assert scene.words() == ["1", "1x", "2x", "2y"]
    assert len(scene.calls) == 1


@pytest.mark.parametrize("options", [[], ["--debug"]])
def test_a_temporary_folder_behind_a_link_is_no_input(scene, tmp_path, monkeypatch, options):
    (tmp_path / "real").mkdir()
    os.symlink(tmp_path / "real", tmp_path / "link")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "link"))
    scene.write(
        "folder = item.directory(); import time; time.sleep(0.03); word = (folder / 'a').read_text()",
        stream="snapshots()",
    )
    study = scene.folder / "study.py"
    study.write_text(study.read_text().replace("item.id", "item.commit"))
    (repo,) = scene.repos = scene.repos[:1]
    repo.commit({"a": "2"})
    scene.succeeds(*options)
    scene.succeeds(*options)
    assert scene.words() == ["1", "2"]


def test_supplying_what_a_call_lacked_is_harmless(scene):
    scene.write("word = open(item.name + '.txt').read()")
    (scene.folder / "b.txt").write_text("b")
    assert scene.run().returncode == 1
    (scene.folder / "a.txt").write_text("a")
    scene.succeeds()
    assert scene.words() == ["a", "b"]
    assert len(scene.calls) == 1
