"""The usage check."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.usage import UsageArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.profiles.tables import first_sightings
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.results.usage import LogSummary, ModelUsage, UsageResult, Verdict, Window
from airflow_dbt_audit.usage.attribution.log_totals import Tally
from airflow_dbt_audit.usage.dependencies.graph import Dependencies
from airflow_dbt_audit.usage.dependencies.logged_builds import BUILD_WORDS
from airflow_dbt_audit.usage.dependencies.search import DependencySearch
from airflow_dbt_audit.usage.logs.open_log import check_log_choice, open_log
from airflow_dbt_audit.usage.logs.query_log import QueryLog
from airflow_dbt_audit.usage.model_catalog import Surroundings
from airflow_dbt_audit.usage.model_selection import Model, choose_models
from airflow_dbt_audit.usage.verdicts.retirement import Checked, Retirement, plan_retirement
from airflow_dbt_audit.usage.verdicts.rules import Judge
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.dialect.usage_log import to_micros
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)

_NO_MANIFEST = "Without a manifest, dbt's exposures, semantic models and unit tests are not seen."


@takes(UsageArguments)
def check_usage(hook: Warehouse, options: UsageArguments) -> UsageResult:
    """Tell from the query log which models and columns people have read lately."""
    check_log_choice(hook, options)
    project = None if options.manifest is None else load_manifest(options.manifest)
    with hook.session():
        return _Check(Catalog(hook), options, project).run()


class _Check:
    def __init__(self, catalog: Catalog, options: UsageArguments, manifest: Manifest | None) -> None:
        self.catalog, self.options, self.manifest = catalog, options, manifest
        self.warnings: list[str] = []
        self.models = choose_models(catalog, options, manifest, self.warnings)
        self.surroundings = Surroundings(catalog, self.models, self.warnings)
        self.search = DependencySearch(catalog.warehouse.dialect, self.models, self.surroundings, manifest, options)

    def run(self) -> UsageResult:
        ages, sizes = self._ages(), self.surroundings.sizes()
        # A log table that is reloaded meanwhile must not seem to cover the window and yet show no reads.
        with self.catalog.warehouse.snapshot(), self._open_log() as source:
            tally = Tally(self.catalog.warehouse.dialect, self.models, self.surroundings, source, self.options)
            tally.on_tool_statement = self.search.builds.note
            for relation, at in ages:
                if relation in tally.ledger.models and at <= self.options.end:
                    tally.ledger.models[relation].seen(to_micros(at))
            judge = Judge(tally.ledger, self.options, source.shortfall(), self.surroundings.gaps)
            self._read(source, tally, judge)
        is_asked = self.manifest or not self.options.direct_only
        dependencies = self.search.finish(tally.ledger, judge) if is_asked else Dependencies()
        models = [judge.judge(model, _size(model, sizes), dependencies) for model in self.models]
        retirement = None
        if self.manifest:
            checked = self._checked(self.manifest, models, tally, judge)
            retirement = plan_retirement(self.manifest, checked, dependencies)
        return self._result(models, source, tally, retirement)

    def _ages(self) -> list[tuple[Relation, datetime]]:
        table = self.options.profile_table
        return [*self.surroundings.ages(), *(first_sightings(self.catalog, table).items() if table else ())]

    def _open_log(self) -> AbstractContextManager[QueryLog]:
        models, regions = [model.relation for model in self.models], self.surroundings.regions
        return open_log(self.catalog, self.options, self.manifest, models, regions, self.warnings)

    def _read(self, source: QueryLog, tally: Tally, judge: Judge) -> None:
        executions = plural(source.executions, "query", "queries")
        log.info("Checking %s against %s in %s.", plural(len(self.models), "model"), executions, source.source)
        tally.read_window()
        self.search.narrow(judge)
        if open_models := {table for model in self.models if not judge.is_all_used(model) for table in model.stored}:
            log.info("Looking further back for the age and last read of %s.", plural(len(open_models), "model"))
            tally.look_back(open_models, BUILD_WORDS)
        log.info("Parsed %s.", plural(tally.resolver.parsed, "shape of query", "shapes of query"))

    def _result(
        self, models: Sequence[ModelUsage], source: QueryLog, tally: Tally, retirement: Retirement | None
    ) -> UsageResult:
        options, shortfall = self.options, source.shortfall()
        counts = _counts(model.verdict for model in models)
        column_counts = _counts(column.verdict for model in models for column in model.columns)
        deciding = {"any": [counts, column_counts], "models": [counts], "columns": [column_counts], "never": []}
        failing = [Verdict.UNUSED, Verdict.UNKNOWN] if options.fail_on_unknown else [Verdict.UNUSED]
        caveats = list(self._caveats(source)) if counts["unused"] or column_counts["unused"] else []
        return UsageResult(
            passed=not any(counted[verdict] for counted in deciding[options.fail_on] for verdict in failing),
            warnings=tuple(dict.fromkeys([*filter(None, [shortfall]), *self.warnings])),
            window=Window(options.start, options.end),
            threshold=options.threshold,
            count_star=bool(options.count_star),
            direct_only=options.direct_only,
            fail_on=options.fail_on,
            fail_on_unknown=options.fail_on_unknown,
            counts=counts,
            column_counts=column_counts,
            models=tuple(models),
            log=LogSummary(
                source=source.source,
                start=source.start,
                end=source.end,
                covers_window=shortfall is None,
                gaps=tuple(source.gaps),
                queries_read=tally.queries_read,
                queries_excluded=max(source.executions - tally.queries_read, 0),
                queries_not_understood=tally.queries_not_understood,
                projects=source.projects,
                regions=source.regions,
                blind_spots=tuple(dict.fromkeys([*self.surroundings.blind_spots, *caveats])),
            ),
            retirement=retirement,
        )

    def _caveats(self, source: QueryLog) -> Iterator[str]:
        """What no evidence could show, to look at before dropping something."""
        yield from source.blind_spots
        if self.manifest is None and not self.options.direct_only:
            yield _NO_MANIFEST
        if views := self.surroundings.opaque_views:
            names = listing(sorted(map(self.catalog.label, views)))
            yield f"A model may still lie under one of these, whose definition is hidden or computes its SQL: {names}."

    def _checked(
        self, manifest: Manifest, judged: Sequence[ModelUsage], tally: Tally, judge: Judge
    ) -> dict[Relation, Checked]:
        return {
            model.relation: Checked(
                node=manifest.nodes[usage.unique_id],
                label=usage.relation,
                verdict=judge.by_people(model).value,
                other_reads=usage.other_reads,
                size_bytes=usage.size_bytes,
                functions=[
                    self.catalog.label(reader)
                    for reader in tally.views_over(model.stored[-1])
                    if reader.name.endswith("()")
                ],
            )
            for model, usage in zip(self.models, judged, strict=True)
            if usage.unique_id
        }


def _size(model: Model, sizes: Mapping[Relation, int]) -> int | None:
    known = [sizes[table] for table in model.stored if table in sizes]
    return sum(known) if known else None


def _counts(verdicts: Iterable[Verdict]) -> dict[str, int]:
    counted = Counter(verdicts)
    return {verdict.value: counted[verdict] for verdict in Verdict}
