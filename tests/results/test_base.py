"""A result's dictionary opens again as the same result, whichever release wrote it and however it was cut."""

import json
import subprocess
import sys
from functools import reduce

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.compare import CompareResult
from airflow_dbt_audit.results.compare_findings import ModifiedSample, RepeatedSample, RowSample
from airflow_dbt_audit.results.kinds import RESULT_TYPES, as_result
from tests.results.stored import STORED, WHOLE

COMPARE = STORED["0.2.0 compare with options"]


def only_keys_of(stored, written):
    """Return what was written, without the keys that were added after `stored` was."""
    if isinstance(stored, dict):
        return {key: only_keys_of(value, written[key]) for key, value in stored.items()}
    if isinstance(stored, list):
        return [only_keys_of(*pair) for pair in zip(stored, written, strict=True)]
    return written


def test_every_kind_that_was_released_still_opens():
    assert {stored["kind"] for stored in WHOLE.values()} <= set(RESULT_TYPES)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_result_opens_with_every_key_and_value(name):
    stored = STORED[name]
    result = as_result(stored)

    assert type(result) is RESULT_TYPES[stored["kind"]]
    assert only_keys_of(stored, result.to_dict()) == stored
    assert as_result(json.loads(json.dumps(result.to_dict(), sort_keys=True))) == result


@pytest.mark.parametrize("name", WHOLE)
def test_the_summary_is_worded_as_it_was_stored(name):
    stored = WHOLE[name]["summary"].replace("4 snapshots", "4 schema profiles")
    assert as_result({**WHOLE[name], "summary": None}).summary == stored


@pytest.mark.parametrize("name", [name for name in STORED if name.startswith("0.2.0") and name not in WHOLE])
def test_a_cut_gives_a_result_with_the_keys_that_it_always_had(name):
    whole, cut = as_result(STORED[name.partition(" after ")[0]]), STORED[name]
    smaller = reduce(Result.after, whole.cuts[: len(cut["truncated"])], whole)

    assert type(smaller) is type(whole)
    assert only_keys_of(cut, smaller.to_dict()) == cut
    assert smaller == as_result(cut)


def test_a_result_that_fits_is_not_cut_and_one_that_cannot_fit_is_refused():
    result = as_result(COMPARE)

    assert result.abridged() is result
    with pytest.raises(InputError, match="larger than an XCom's 100 bytes"):
        result.abridged(100)


def test_each_sample_gets_its_own_type_and_keeps_the_types_of_its_values():
    values = {"text": "1", "int": 1, "float": 1.0, "bool": True, "null": None, "large": 2**62 + 1}
    added = [{"number": 1, "key": None, "values": values, "count": 2}]
    samples = CompareResult.from_dict({**COMPARE, "samples": {**COMPARE["samples"], "added": added}}).samples

    types = [type(samples[status][0]) for status in ("added", "modified", "nonunique_pk")]
    assert types == [RowSample, ModifiedSample, RepeatedSample]
    assert repr(samples["added"][0].values) == repr(values)


def test_a_comparison_of_the_first_release_gets_the_waivers_of_its_arguments():
    assert as_result(STORED["0.1.0 compare with options"]).to_dict()["waivers"] == COMPARE["waivers"] != []


def test_a_key_of_a_later_release_is_ignored():
    assert as_result({**COMPARE, "novelty": 1}) == as_result(COMPARE)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "neither a result nor its dictionary"),
        ({"kind": ["compare"]}, "neither a result nor its dictionary"),
        ({**COMPARE, "version": 2}, "has the version 2.*Upgrade"),
        ({"kind": "compare", "version": 1}, r"no whole compare result \(passed: Field required"),
        ({**COMPARE, "rows": {"added": "secret"}}, r"no whole compare result \(rows.added: "),
    ],
)
def test_what_is_no_result_is_refused_without_quoting_its_values(given, message):
    with pytest.raises(InputError, match=message) as raised:
        as_result(given)
    assert "secret" not in str(raised.value)


def test_a_type_opens_only_its_own_kind():
    with pytest.raises(InputError, match="whose kind is 'compare'"):
        CompareResult.from_dict(STORED["0.2.0 drift"])


def test_results_load_neither_airflow_nor_the_reports():
    code = "import sys, airflow_dbt_audit.results.kinds; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"airflow", "airflow_dbt_audit.reports"} & set(loaded)
