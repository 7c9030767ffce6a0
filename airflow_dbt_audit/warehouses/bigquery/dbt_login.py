"""Connect to BigQuery with a dbt target: https://docs.getdbt.com/docs/core/connect-data-platform/bigquery-setup"""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import google.auth
from google.api_core.client_options import ClientOptions
from google.auth import impersonated_credentials
from google.cloud import bigquery
from google.oauth2 import credentials, service_account

from airflow_dbt_audit.core.arguments import whole_number
from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.hooks.dbt_login import DbtLogin

_AS_THEY_ARE = ("location", "priority", "execution_project", "quota_project", "api_endpoint")
_OAUTH_SECRETS = ("token", "refresh_token", "client_id", "client_secret", "token_uri")
#: dbt asks for these, so that a table over a Google Sheet can be read too.
_SCOPES = [f"https://www.googleapis.com/auth/{scope}" for scope in ("bigquery", "cloud-platform", "drive")]


class BigQueryDbtLogin(DbtLogin):
    @classmethod
    def read(cls, target: Target) -> dict[str, Any]:
        arguments = target.texts(*_AS_THEY_ARE, "impersonate_service_account") | _method(target)
        if limit := target.get("maximum_bytes_billed"):
            arguments["maximum_bytes_billed"] = whole_number("maximum_bytes_billed in profiles.yml", limit)
        return arguments | {"scopes": target.get("scopes", _SCOPES)}

    @property
    def settings(self) -> Mapping[str, Any]:
        config = bigquery.QueryJobConfig()
        if priority := self.arguments.get("priority"):
            config.priority = priority.upper()
        if limit := self.arguments.get("maximum_bytes_billed"):
            config.maximum_bytes_billed = limit
        return {"location": self.arguments.get("location"), "default_query_job_config": config}

    def connect(self, **overrides: Any) -> Any:
        given = self.arguments.get
        options = ClientOptions(quota_project_id=given("quota_project"), api_endpoint=given("api_endpoint"))
        project = given("execution_project") or self.database
        return bigquery.Client(project, self._credentials, client_options=options, **overrides)

    @cached_property
    def _credentials(self) -> Any:
        scopes = self.arguments["scopes"]
        if key := self.arguments.get("service_account"):
            own = service_account.Credentials.from_service_account_info(key, scopes=scopes)
        elif secrets := self.arguments.get("oauth_secrets"):
            own = credentials.Credentials(**{"token": None, **secrets}, scopes=scopes)
        else:
            own, _ = google.auth.default(scopes=scopes)
        other = self.arguments.get("impersonate_service_account")
        return impersonated_credentials.Credentials(own, other, scopes) if other else own


def _method(target: Target) -> dict[str, Any]:
    match target.required("method"):
        case "oauth":
            return {}
        case "oauth-secrets":
            if not (secrets := target.texts(*_OAUTH_SECRETS)).keys() & {"token", "refresh_token"}:
                raise target.error("the method 'oauth-secrets' needs a token or a refresh_token.")
            return {"oauth_secrets": secrets}
        case "service-account":
            return {"service_account": _service_account(target, "keyfile")}
        case "service-account-json":
            return {"service_account": _service_account(target, "keyfile_json")}
        case other:
            raise target.error(
                f"the method {other!r} is not supported. Use oauth, oauth-secrets, service-account or "
                "service-account-json; or use an Airflow connection."
            )


def _service_account(target: Target, name: str) -> dict[str, Any]:
    """Return a service account's key. It is tried out here, since Google's own errors may quote parts of it."""
    file = Path(target.path(target.required(name))) if name == "keyfile" else None
    try:
        key = json.loads(file.read_bytes()) if file else target.get(name)
        # A key that came through an environment variable has its line ends written out.
        key = {**key, "private_key": key["private_key"].replace("\\n", "\n")}
        service_account.Credentials.from_service_account_info(key)
    except OSError as error:
        raise target.error(f"the file in keyfile cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise target.error(f"{name} is not a service account's whole key, as Google Cloud writes it.") from None
    return key
