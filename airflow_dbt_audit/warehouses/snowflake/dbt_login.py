"""Connect to Snowflake with a dbt target: https://docs.getdbt.com/docs/core/connect-data-platform/snowflake-setup"""

from base64 import b64decode
from pathlib import Path
from typing import Any

import snowflake.connector
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.hooks.dbt_login import DbtLogin

_AS_THEY_ARE = (
    "user",
    "password",
    "token",
    "role",
    "warehouse",
    "host",
    "port",
    "protocol",
    "proxy_host",
    "proxy_port",
)
_AUTHENTICATORS = (
    *("snowflake", "snowflake_jwt", "username_password_mfa", "externalbrowser"),
    *("oauth", "jwt", "programmatic_access_token"),
)


class SnowflakeDbtLogin(DbtLogin):
    @classmethod
    def read(cls, target: Target) -> dict[str, Any]:
        # dbt makes the same replacement, since a host name holds no underscore.
        account = target.required("account").replace("_", "-")
        arguments = {"account": account, **target.texts(*_AS_THEY_ARE), **_authenticator(target), **_key_pair(target)}
        if not arguments.keys() & {"password", "token", "private_key", "authenticator"}:
            raise target.error("it has no password, private_key, private_key_path or authenticator. Add one.")
        return arguments

    def connect(self, **overrides: Any) -> Any:
        return snowflake.connector.connect(
            **{"database": self.database, "schema": self.schema, **self.arguments, **overrides}
        )


def _authenticator(target: Target) -> dict[str, Any]:
    if not (name := str(target.get("authenticator", ""))):
        return {}
    if name.lower() not in _AUTHENTICATORS and not name.startswith("https://"):
        raise target.error(
            f"the authenticator {name!r} is not supported. Use a password, a key pair, Okta's URL or one of "
            f"{', '.join(_AUTHENTICATORS)}; or use an Airflow connection."
        )
    if name.lower() == "oauth" and target.texts("oauth_client_id", "oauth_client_secret"):
        raise target.error(
            "the authenticator 'oauth' with oauth_client_id and a refresh token is not supported. Give an access "
            "token alone as token, or use a key pair or an Airflow connection."
        )
    # Without the stored tokens, each session would open the browser or ask for the second factor again.
    stored = {"client_store_temporary_credential": True, "client_request_mfa_token": True}
    return {"authenticator": "oauth" if name.lower() == "jwt" else name, **stored}


def _key_pair(target: Target) -> dict[str, bytes]:
    """Return the private key as the connector takes it. dbt takes a PEM file, PEM text, or DER in Base64."""
    if not (given := target.texts("private_key", "private_key_path")):
        return {}
    if len(given) > 1:
        raise target.error("it has both private_key and private_key_path. Remove one.")
    [(name, value)] = given.items()
    passphrase = str(target.get("private_key_passphrase", "")).encode() or None
    try:
        content = Path(target.path(value)).read_bytes() if name == "private_key_path" else value.encode()
        if b"-----BEGIN" in content:
            key = serialization.load_pem_private_key(content, passphrase)
        else:
            key = serialization.load_der_private_key(b64decode(content), passphrase)
    except OSError as error:
        raise target.error(f"the file in private_key_path cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise target.error(f"{name} holds no private key, or private_key_passphrase does not fit it.") from None
    plain = (serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"private_key": key.private_bytes(*plain)}
