"""A usage check passes through these stages: models, logs, attribution, dependencies, costs and verdicts."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.usage import LogSnapshotArguments, UsageArguments
from airflow_dbt_audit.core.garbage import collecting_after
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.profiles.tables import first_sightings
from airflow_dbt_audit.results.query_log import LogSummary, SnapshotResult
from airflow_dbt_audit.results.usage import ModelUsage, Retirement, UsageResult, UsageWindow, Verdict
from airflow_dbt_audit.usage.attribution.evidence import Evidence, TableOrColumn
from airflow_dbt_audit.usage.attribution.read_counter import ReadCounter
from airflow_dbt_audit.usage.costs.from_log import BuildCost, logged_costs
from airflow_dbt_audit.usage.costs.from_run_results import RecordedRuns
from airflow_dbt_audit.usage.costs.savings import unused_rates
from airflow_dbt_audit.usage.dependencies.logged_builds import BUILD_WORDS, LoggedBuilds
from airflow_dbt_audit.usage.dependencies.search import DependencySearch
from airflow_dbt_audit.usage.logs.sources import log_sources
from airflow_dbt_audit.usage.models.model_catalog import ModelCatalog
from airflow_dbt_audit.usage.models.selection import CheckedModel, select_models
from airflow_dbt_audit.usage.verdicts.copies import copies_of
from airflow_dbt_audit.usage.verdicts.retirement import ProjectModel, plan_retirement
from airflow_dbt_audit.usage.verdicts.rules import VerdictRules
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.usage import to_micros

log = logging.getLogger(__name__)

_NO_MANIFEST = "Without a manifest, dbt's exposures, semantic models and unit tests are not seen."
#: Trees of SQL have cycles, so their garbage must still go now and then.
_NEW_OBJECTS = 50_000


@takes(LogSnapshotArguments)
def snapshot_query_log(hook: Warehouse, arguments: LogSnapshotArguments) -> SnapshotResult:
    """Store how often each statement ran since the last snapshot of Postgres's pg_stat_statements."""
    return log_sources(hook).take_snapshot(hook, arguments.log_table)


@takes(UsageArguments)
def check_usage(hook: Warehouse, arguments: UsageArguments) -> UsageResult:
    """Tell from the query log which models and columns people have read lately."""
    catalog, sources = Catalog(hook), log_sources(hook)
    sources(catalog, arguments).check_arguments()
    manifest = None if arguments.manifest is None else load_manifest(arguments.manifest)
    runs = RecordedRuns(arguments, manifest)
    with collecting_after(_NEW_OBJECTS), hook.session():
        models, left_out, warnings = select_models(catalog, arguments, manifest)
        model_catalog = ModelCatalog(catalog, models)
        reader, windows = model_catalog.reader, _windows(arguments, models)
        ages, sizes = _ages(catalog, model_catalog, arguments), dict(reader.figures(hook.dialect.dependencies.sizes))
        search = DependencySearch(model_catalog, manifest, arguments)

        counters: list[ReadCounter] = []
        for window in windows:
            # A log table that is reloaded meanwhile must not seem to cover the window and yet show no reads.
            with hook.snapshot(), sources(catalog, window).open(manifest, reader.scopes) as query_log:
                counters.append(ReadCounter(model_catalog, query_log, search.logged.note))
                undecided = _count_reads(counters, ages, search.logged)
                unread = {item.relation for item in undecided if item.column is None and window is windows[-1]}
                costs = logged_costs(query_log, model_catalog, search.logged, unread) if manifest and unread else {}

        evidence = [counter.evidence for counter in counters]
        queried = {table for each in evidence for table, counts in each.by_table.items() if counts.by_day}
        found = search.find(queried, undecided) if manifest or not arguments.direct_only else []
        rules = VerdictRules(evidence, found, reader.gaps)
        usages, retirement = [rules.model_usage(model, sizes) for model in models], None
        if manifest:
            in_project = _in_project(manifest, usages, rules, counters, search, costs, runs)
            retirement = plan_retirement(manifest, in_project, rules.graph, windows[-1], catalog)
            warnings += unused_rates(retirement.candidates, windows[-1])

        blind_spots = reader.blind_spots
        if any(usage.verdict is Verdict.UNUSED or Verdict.UNUSED in usage.column_names for usage in usages):
            unseen = [*query_log.blind_spots, *sources.blind_spots, *counters[-1].backups.blind_spots]
            blind_spots = [*blind_spots, *unseen, *_unseen_dependants(model_catalog, arguments)]
    warnings = [*filter(None, [query_log.shortfall]), *warnings, *runs.warnings, *reader.warnings, *query_log.warnings]
    return _result(usages, left_out, _log_summary(evidence[-1], blind_spots), retirement, warnings, windows[-1])


def _windows(arguments: UsageArguments, models: Sequence[CheckedModel]) -> list[UsageArguments]:
    """Return the arguments for each window in use. The last is the result's: the default, or else the commonest."""
    of_models = Counter(model.criteria[None].length for model in models)
    main = arguments.length if arguments.length in of_models else of_models.most_common(1)[0][0]
    lengths = {model.criteria[column].length for model in models for column in (None, *model.columns)}
    return [arguments.with_length(length) for length in (*sorted(lengths - {main}), main)]


def _ages(catalog: Catalog, model_catalog: ModelCatalog, arguments: UsageArguments) -> list[tuple[Relation, int]]:
    """Return times, in microseconds, at which the catalog or a schema profile knows a table to have existed."""
    ages = model_catalog.reader.figures(model_catalog.dialect.dependencies.ages)
    profiled = first_sightings(catalog, arguments.profile_table) if arguments.profile_table else {}
    ages += [(relation, to_micros(at)) for relation, at in profiled.items()]
    return [(relation, at) for relation, at in ages if at <= to_micros(arguments.end)]


def _count_reads(
    counters: Sequence[ReadCounter], ages: Iterable[tuple[Relation, int]], builds: LoggedBuilds
) -> list[TableOrColumn]:
    """Read the last counter's window, then the rest of the log for what is not used. Return all such items so far."""
    counter, evidence, query_log = counters[-1], counters[-1].evidence, counters[-1].evidence.log
    executions = plural(query_log.executions, "query", "queries")
    log.info("Checking %s against %s in %s.", plural(len(evidence.models), "model"), executions, query_log.source)
    for relation, at in ages:
        evidence.note_existence(relation, at)
    counter.read_window()
    undecided = [item for each in counters for model in evidence.models for item in each.evidence.undecided(model)]
    builds.keep_only(undecided)
    if tables := {table for model in evidence.models if evidence.undecided(model) for table in model.stored}:
        log.info("Looking further back for the age and last read of %s.", plural(len(tables), "model"))
        counter.look_back(tables, BUILD_WORDS)
    log.info("Parsed %s.", plural(counter.resolver.parsed, "shape of query", "shapes of query"))
    return undecided


def _in_project(
    manifest: Manifest,
    usages: Sequence[ModelUsage],
    rules: VerdictRules,
    counters: Sequence[ReadCounter],
    search: DependencySearch,
    costs: Mapping[Relation, BuildCost],
    runs: RecordedRuns,
) -> dict[Relation, ProjectModel]:
    found, counter, queried = {}, counters[-1], {table for each in counters for table in each.queried}
    for model, usage in zip(counter.evidence.models, usages, strict=True):
        if model.unique_id:
            node, functions = manifest.nodes[model.unique_id], counter.attributor.functions_over(model)
            cost = runs.complete(costs.get(model.relation, BuildCost()), node, counter.evidence.arguments)
            builds = search.logged.targets.builds_of(model.unique_id)
            copies = copies_of(model.relation, builds, search.finder.known, search.in_project, queried)
            found[model.relation] = ProjectModel(node, usage, rules.by_people(model), functions, copies, cost)
    return found


def _unseen_dependants(catalog: ModelCatalog, arguments: UsageArguments) -> Iterator[str]:
    if arguments.manifest is None and not arguments.direct_only:
        yield _NO_MANIFEST
    if catalog.opaque_views:
        names = listing(sorted(map(catalog.label, catalog.opaque_views)))
        yield f"A model may still lie under one of these, whose definition is hidden or computes its SQL: {names}."


def _log_summary(evidence: Evidence, blind_spots: Iterable[str]) -> LogSummary:
    query_log = evidence.log
    start, end = query_log.covered or (None, None)
    return LogSummary(
        source=query_log.source,
        start=start,
        end=end,
        covers_window=query_log.shortfall is None,
        gaps=tuple(query_log.gaps),
        queries_read=evidence.queries_read,
        queries_excluded=max(query_log.executions - evidence.queries_read, 0),
        queries_not_understood=evidence.queries_not_understood,
        background_scans=evidence.background_scans,
        projects=query_log.projects,
        regions=tuple(filter(None, query_log.regions)),
        blind_spots=tuple(dict.fromkeys(blind_spots)),
    )


def _result(
    models: Sequence[ModelUsage],
    left_out: Sequence[str],
    log_summary: LogSummary,
    retirement: Retirement | None,
    warnings: Iterable[str],
    arguments: UsageArguments,
) -> UsageResult:
    of_models = [model.verdict for model in models]
    of_columns = [column.verdict for model in models for column in model.columns]
    deciding = {"any": of_models + of_columns, "models": of_models, "columns": of_columns, "never": []}
    failing = {Verdict.UNUSED, Verdict.UNKNOWN} if arguments.fail_on_unknown else {Verdict.UNUSED}
    return UsageResult(
        passed=failing.isdisjoint(deciding[arguments.fail_on]),
        warnings=tuple(dict.fromkeys(warnings)),
        window=UsageWindow(arguments.start, arguments.end),
        threshold=arguments.threshold,
        count_star=bool(arguments.count_star),
        direct_only=arguments.direct_only,
        fail_on=arguments.fail_on,
        fail_on_unknown=arguments.fail_on_unknown,
        counts={verdict.value: of_models.count(verdict) for verdict in Verdict},
        column_counts={verdict.value: of_columns.count(verdict) for verdict in Verdict},
        models=tuple(models),
        left_out=tuple(left_out),
        log=log_summary,
        retirement=retirement,
    )
