import pytest

from repomine.errors import UsageError
from repomine.simulation.scenarios.job_list import read_jobs
from repomine.simulation.scenarios.schema import JobRow


@pytest.fixture
def read(tmp_path):
    def read(text, features=()):
        (tmp_path / "jobs.csv").write_bytes(text.encode())
        return read_jobs(tmp_path / "jobs.csv", features)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "resource,bytes,seconds\na,1234567,0.5\nb,20,2",
        "\ufeffRepository;Bytes;Seconds\r\na;1.234.567;0,5\r\n;;\r\nb;20;2\r\n",
        "Jobs in bytes\n\nresource\tbytes\tseconds\n a \t1 234 567\t.5\nb\t2.0E+01\t2\n",
        'seconds,note,resource,bytes,\n0.5,big,a,"1,234,567",\n2,,b,20,\n',
        "resource bytes seconds\na 1234567 0.5\nb 20 2\n",
    ],
)
def test_a_file_as_people_save_it(read, text):
    assert read(text) == [
        JobRow(resource="a", bytes=1234567, seconds=0.5),
        JobRow(resource="b", bytes=20, seconds=2),
    ]


def test_a_trace_with_dates_and_dependencies(read):
    jobs = read(
        "Arrival,Batch,Name,After,Seconds\n31 Jan 2025 14:00:05,1,a,,1\n2025-01-31T15:00:07+01:00,1,c,a; b,2"
    )
    assert [(job.at, job.name, job.after) for job in jobs] == [(0, "a", ()), (2, "c", ("a", "b"))]


def test_letter_case_and_a_trailing_zero_make_no_new_resource_or_batch(read):
    jobs = read("repo,bytes,batch\nFlask,1,1\nflask,1,1.0")
    assert [job.resource for job in jobs] == ["Flask", "Flask"]
    assert [job.batch for job in jobs] == ["1", "1"]


def test_only_known_features_reach_the_estimators(read):
    [job] = read("id,Lines,pages\n7,100,3", features=["pages"])
    assert job.features == {"lines": 100, "pages": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("resource,size\na,1", "needs a header with a column `bytes` or `seconds`"),
        ("resouce,bytes\na,1", "unknown column 'resouce'; is it `resource`"),
        ("resource,bytes\na,12 MB", "line 2: `bytes` must be a number"),
        ("resource,bytes\na,-5", "line 2: `bytes` must be a number from 0 up"),
        ("resource,bytes\na,", "line 2: a job needs `bytes` or `seconds`"),
        ("resource,bytes\na,1,5", "line 2: 3 cells under 2 headings"),
        ("resource;bytes\na;1.234", "line 2: `bytes` is '1.234', which may be a fraction or thousands"),
        ("resource,bytes\na,1\nTotal,1", "line 3: 'Total' looks like a sum"),
        ("at,seconds\n01/02/2025,1", "line 2: the date '01/02/2025' could be day first or month first"),
        ("at,seconds\n45670.58,1", "may be seconds or a spreadsheet's days"),
        ("at,seconds\n5,1\n,1", "line 3: `at` is empty"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_a_job_lists_what_it_needs(read):
    assert [job.needs for job in read("seconds,Needs\n1,gpu cuda\n2,\n")] == [("gpu", "cuda"), ()]
