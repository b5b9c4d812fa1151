"""The server's settings: flags, then `ROOST_*` variables, then `roost.toml`, parsed once."""

import codecs
import difflib
import json
import os
import tomllib
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from roost.datadir import DataDir, default_data_dir
from roost.errors import InvalidConfig
from roost.schema.base import S3_URL, Input, Name, S3Url, explain, matching
from roost.schema.destinations import Destination, DomainText, PatternText, Range
from roost.schema.limits import Limits
from roost.schema.settings import BackendName, ImageName
from roost.schema.workers import WorkerId


def _listed(separator: str) -> BeforeValidator:
    """A list, also when a variable holds it as JSON or with `separator` between the items."""

    def parse(value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith('["'):
            return json.loads(value)
        return [item.strip() for item in value.split(separator) if item.strip()]

    return BeforeValidator(parse)


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value()
    if not (text and text.isascii() and text.isprintable() and " " not in text):
        raise ValueError("must be printable ASCII without spaces")
    return token


def _is_a_proxy(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    url = urlsplit(text if "://" in text else f"http://{text}")
    if url.scheme not in ("http", "https", "socks5", "socks5h") or not url.hostname or url.port == 0:
        raise ValueError("must be an http://, https:// or socks5:// URL; HTTPS_PROXY is its default")
    return SecretStr(url.geturl())


def _is_postgresql(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
        raise ValueError("must be postgresql://USER:PASSWORD@HOST/NAME")
    return url


def _usual_proxy() -> SecretStr | None:
    proxies = getproxies_environment()
    return next(
        (SecretStr(proxies[scheme]) for scheme in ("https", "http", "all") if scheme in proxies), None
    )


def _usual_authorities() -> list[Path]:
    named = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"))
    return list({Path(file): None for file in named if file and os.path.isfile(file)})


def _usual(variable: str, default: str | None = None) -> Any:
    return Field(default_factory=lambda: os.environ.get(variable) or default)


_DAY_S = 86400

HostPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
HostPaths = Annotated[list[HostPath], NoDecode, _listed(os.pathsep)]
HttpUrl = Annotated[str, matching(r"https?://\S+", "must be an http:// or https:// URL")]
Words = Annotated[list[str], NoDecode, _listed(",")]


def _without_a_login(text: str) -> str:
    if "@" in text or "://" in text:  # so the usual message, which quotes it, will not do
        raise ValueError("must be HOST:PORT; a login goes in username and password")
    return str(Destination.parse(text.strip()))


class WireGuardOverlay(Input):
    provider: Literal["wireguard"]
    file: HostPath


class Socks5Overlay(Input):
    provider: Literal["socks5"]
    proxy: Annotated[str, AfterValidator(_without_a_login)]
    username: str | None = None
    password: SecretStr | None = None
    routes: tuple[
        Annotated[Range, BeforeValidator(lambda text: ip_network(str(text), strict=False))], ...
    ] = ()
    domains: tuple[DomainText, ...] = ()

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not (self.routes or self.domains):
            raise ValueError("needs routes or domains, or nothing would go through it")
        if self.password and not self.username:
            raise ValueError("has a password and no username")
        return self


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROOST_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8787, ge=0, le=65535)
    data_dir: HostPath = Field(default_factory=default_data_dir)
    token: Annotated[SecretStr, AfterValidator(_fits_a_header)] | None = None
    secret_key: SecretStr | None = Field(None, min_length=32)
    allowed_hosts: Words = []
    allowed_roots: HostPaths = []
    volumes_dir: HostPath | None = None
    tls_cert: HostPath | None = None
    tls_key: HostPath | None = None
    tls_host: str | None = None
    tls_port: int = Field(8443, ge=0, le=65535)

    provider: Literal["embedded", "self_hosted", "e2b"] = "embedded"
    backend: BackendName = "bubblewrap"
    # Otherwise any token could name the backend without isolation, and `allowed_roots` would mean nothing.
    allow_host_backend: bool = False
    sandbox_python: HostPath | None = None
    # In a range that neither distributions nor systemd hand out.
    sandbox_uid: int = Field(61000, gt=0)

    database_url: Annotated[SecretStr, AfterValidator(_is_postgresql)] | None = None
    worker_id: WorkerId | None = None
    worker_host: str | None = None
    worker_port: int = Field(0, ge=0, le=65535)
    worker_url: HttpUrl | None = None
    lease_s: float = Field(8, ge=2, le=3600)
    drain_s: float = Field(60, ge=0, le=_DAY_S)
    cluster_cert: HostPath | None = None
    cluster_key: HostPath | None = None
    cluster_ca: HostPath | None = None

    image: ImageName | None = None
    allowed_images: Words = ["*"]
    toolkit_base: ImageName | None = None
    docker_host: str | None = _usual("DOCKER_HOST")
    docker_runtime: str | None = None
    containerd_address: str = _usual("CONTAINERD_ADDRESS", "/run/containerd/containerd.sock")
    containerd_namespace: Annotated[
        str, matching(r"(?=.{1,76}$)[A-Za-z0-9]+([._-][A-Za-z0-9]+)*", "must be a name such as roost")
    ] = "roost"
    containerd_runtime: str = "io.containerd.runc.v2"
    containerd_cgroup: Annotated[str, matching(r"(/\w[\w.-]*)+", "must be a path such as /roost")] = "/roost"
    containerd_ctr: str = "ctr"

    kubernetes_config: HostPath | None = None
    kubernetes_context: str | None = None
    kubernetes_namespace: Annotated[
        str, matching(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "must be a name such as roost-sandboxes")
    ] = "roost-sandboxes"
    kubernetes_runtime_class: str | None = None
    kubernetes_pod: dict[str, Any] = {}
    kubernetes_open_network: bool = False
    kubernetes_start_s: float = Field(180, gt=0)
    kubernetes_timeout_s: int = Field(120, ge=10, le=_DAY_S)

    cdi_dirs: HostPaths = [Path("/etc/cdi"), Path("/var/run/cdi")]
    allowed_devices: Words = []

    e2b_api_key: Annotated[SecretStr, AfterValidator(_fits_a_header)] | None = None
    e2b_domain: Annotated[str, matching(r"[A-Za-z0-9.-]+(:\d+)?", "must be a domain's name")] = "e2b.app"
    e2b_api_url: HttpUrl | None = None
    e2b_sandbox_url: HttpUrl | None = None
    e2b_template: str = Field("base", min_length=1)
    e2b_timeout_s: int = Field(300, ge=60, le=_DAY_S)

    default_limits: Limits = Limits()
    reserve_mb: int = Field(256, ge=0)

    max_active: int = Field(256, ge=1)
    spares: int = Field(4, ge=0, le=1024)
    queue_s: float = Field(30, ge=0)
    idle_s: float = Field(900, ge=0)
    paused_idle_s: float = Field(_DAY_S, ge=0, le=30 * _DAY_S)
    evict_after_s: float = Field(7 * _DAY_S, ge=0, le=36500 * _DAY_S)
    evict_below_mb: int = Field(1024, ge=0)
    # Stock Linux allows a user 128 inotify instances, and commands want some too.
    max_watched: int = Field(64, ge=0)

    store_url: (
        Annotated[str, matching(rf"{S3_URL}|file:///.+", "must be s3://BUCKET/PREFIX or file:///FOLDER")]
        | None
    ) = None
    s3_endpoint: HttpUrl | None = _usual("AWS_ENDPOINT_URL")
    s3_region: str = _usual("AWS_REGION", "us-east-1")
    s3_access_key: str | None = _usual("AWS_ACCESS_KEY_ID")
    s3_secret_key: SecretStr | None = _usual("AWS_SECRET_ACCESS_KEY")
    s3_machine_role: bool = False
    allowed_buckets: Annotated[list[S3Url], NoDecode, _listed(",")] = []
    keep_checkpoints: int = Field(100, ge=1)
    keep_days: float = Field(30, ge=0, le=36500)
    artifact_days: float = Field(30, ge=0, le=36500)
    gc_every_s: float = Field(3600, gt=0)
    max_folder_mb: int = Field(16, ge=1)
    import_max_mb: int = Field(20_480, ge=1)
    import_max_entries: int = Field(500_000, ge=1)

    allowed_private: Annotated[list[PatternText], NoDecode, _listed(",")] = []
    upstream_proxy: Annotated[SecretStr, AfterValidator(_is_a_proxy)] | None = Field(
        default_factory=_usual_proxy
    )
    upstream_no_proxy: str = Field(default_factory=lambda: getproxies_environment().get("no", ""))
    overlays: dict[Name, Annotated[WireGuardOverlay | Socks5Overlay, Field(discriminator="provider")]] = {}
    extra_cas: HostPaths = Field(default_factory=_usual_authorities)
    preview_domain: Annotated[str, matching(r"[A-Za-z0-9.-]+", "must be a domain's name")] = "localhost"

    model: str | None = None
    model_url: str | None = None
    model_key: SecretStr | None = None
    model_context_window: int | None = Field(None, ge=1)
    model_retries: int = Field(6, ge=0, le=100)

    mcp_wait_s: float = Field(15, ge=0)
    mcp_start_s: float = Field(300, gt=0)

    log_format: Literal["text", "json"] = "text"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda level: str(level).lower())
    ] = "info"

    background_idle_s: float = Field(600, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _e2b_is_provider_and_backend(cls, given: dict[str, Any]) -> dict[str, Any]:
        named = {
            given[key] for key in ("provider", "backend") if key in given and isinstance(given[key], str)
        }
        if "e2b" not in named:
            return ({"provider": "self_hosted"} if given.get("database_url") else {}) | given
        if len(named) > 1:
            raise ValueError("provider and backend disagree; e2b is both, so give only one")
        return given | {"provider": "e2b", "backend": "e2b"}

    @model_validator(mode="after")
    def _a_cluster_has_what_it_shares(self) -> Self:
        if self.database_url and self.provider == "embedded":
            raise ValueError("provider is embedded, and database_url is for self_hosted")
        shared = ("database_url", "store_url", "token", "secret_key")
        if (self.database_url or self.provider == "self_hosted") and (
            lacking := [name for name in shared if getattr(self, name) is None]
        ):
            raise ValueError(f"every process of a cluster needs the same {' and '.join(lacking)}")
        return self

    @field_validator("backend")
    @classmethod
    def _is_a_default(cls, backend: BackendName) -> BackendName:
        if backend == "computer":
            raise ValueError("cannot be computer; give workspaces or a profile that backend")
        return backend

    @property
    def data(self) -> DataDir:
        return DataDir(self.data_dir)

    @property
    def store_folder(self) -> Path | None:
        """None if the store is in S3."""
        if self.store_url is None:
            return self.data.store
        scheme, _, path = self.store_url.partition("://")
        return Path(unquote(path)).resolve() if scheme == "file" else None


def load_config(file: Path | None = None, **flags: object) -> Config:
    """Read the settings. A flag that is None was not given.

    Unless `file` names another, the file is the data folder's. It is never the current folder's: that may be
    an attached project, where an agent could grant itself anything.
    """
    try:
        given: dict[str, Any] = EnvSettingsSource(Config)()
    except SettingsError as error:
        raise InvalidConfig(f"bad ROOST_* variable: {error}", hint="a table is written as JSON") from error
    given |= {name: value for name, value in flags.items() if value is not None}
    if file is None:
        usual = DataDir(Path(given.get("data_dir") or default_data_dir()).expanduser()).config
        file = usual if os.path.exists(usual) else None
    try:
        return Config(**(_read(file) if file else {}) | given)
    except ValidationError as error:
        raise InvalidConfig(
            f"bad server setting: {explain(error.errors())}",
            hint=f"check the flags, the ROOST_* variables and {file or 'roost.toml'}",
        ) from error


def _read(file: Path) -> dict[str, Any]:
    try:
        raw = file.read_bytes()
        utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        document = tomllib.loads(raw.decode("utf-16" if utf16 else "utf-8-sig"))
    except OSError as error:
        raise InvalidConfig(f"cannot read {file}: {error.strerror}", hint="check --config") from error
    except UnicodeDecodeError as error:
        raise InvalidConfig(f"{file} is not UTF-8 text", hint="save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InvalidConfig(f"{file} is not valid TOML: {error}", hint="text goes in quotes") from error

    settings = {key.lower().replace("-", "_"): value for key, value in document.items()}
    if unknown := sorted(settings.keys() - Config.model_fields.keys()):
        near = difflib.get_close_matches(unknown[0], Config.model_fields, n=1)
        raise InvalidConfig(
            f"{file} has the unknown setting {unknown[0]!r}",
            hint=f"did you mean {near[0]!r}?" if near else f"settings: {', '.join(Config.model_fields)}",
        )
    return settings
