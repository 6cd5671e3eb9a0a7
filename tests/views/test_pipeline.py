"""A pipeline's stages, on SQLite and PostgreSQL."""

from recorded import record
from sidecheck import periods
from sidecheck.incidents import decisions as decide
from sidecheck.incidents.choice import DecisionRequest
from sidecheck.views import pipeline


def stages(store, names, period):
    return pipeline.stages(store, pipeline.incidents_of(store, names), periods.parse(period))


def test_stages_have_rows_in_and_out_and_one_broke_first(store):
    record(store, "b", "2024-03-01", 100, dag="other", parents=[])
    record(store, "c", "2024-03-01", 20, dag="shop", parents=[])
    record(store, "a", "2024-03-01", 7, dag="shop", parents=["b", "c"])
    assert pipeline.pipelines(store) == {"other": ["b"], "shop": ["a", "c"]}
    found = stages(store, ["a", "c"], "2024-03-01")
    assert [(s.contract, s.rows_in, s.rows_out, s.broke_first) for s in found] == [
        ("b", None, 100, 0),
        ("c", None, 20, 1),
        ("a", 120, 7, 0),
    ]
    assert {stage.status for stage in stages(store, ["a", "c"], "2024-03-02")} == {"no batch"}


def test_a_month_of_a_daily_pipeline_shows_its_bad_days(store):
    for day in range(1, 9):
        record(store, "raw", f"2013-02-0{day}", 5 if 2 <= day <= 6 else 100)
        record(store, "mart", f"2013-02-0{day}", None if day == 7 else 100, parents=["raw"])
    raw, mart = stages(store, ["raw", "mart"], "2013-02")
    assert (raw.status, len(raw.worst), raw.rows_out) == ("failed", 5, 325)
    assert (mart.status, list(map(str, mart.worst))) == ("not checked", ["2013-02-07"])
    marks = pipeline.periods_of(store, pipeline.incidents_of(store, ["raw", "mart"]))
    assert list(marks.values()) == ["passed", *["failed"] * 5, "not checked", "passed"]


def test_a_stage_is_first_only_on_the_days_when_its_parent_did_not_fail(project, store):
    for day in range(1, 6):
        record(store, "raw", f"2013-02-0{day}", 5 if day == 1 else 100)
        record(store, "mart", f"2013-02-0{day}", 5 if day < 5 else 100, parents=["raw"])
    record(store, "raw", "2013-03-01", 100)

    def summaries():
        return [stage.summary for stage in stages(store, ["raw", "mart"], "2013-02")]

    assert summaries() == ["failed first in 1 of 5", "failed in 4 of 5, first in 3"]
    decide.dismiss(project, "raw", DecisionRequest("ann", "Snow"))
    assert summaries() == ["dismissed in 1 of 5", "failed in 4 of 5, first in 3"]
    for names, february in ((["raw", "mart"], "failed"), (["raw"], "dismissed")):
        months = pipeline.months_of(pipeline.periods_of(store, pipeline.incidents_of(store, names)))
        assert {str(own): months[own] for own in months} == {
            "2013-02": february,
            "2013-03": "passed",
        }


def test_contracts_that_name_their_parents_are_one_pipeline(store):
    for name, parents in {"x": [], "y": [], "joined": ["x", "y"], "alone": []}.items():
        record(store, name, "2024-03-01", 100, parents=parents)
    assert pipeline.pipelines(store) == {"x": ["joined", "x", "y"]}
