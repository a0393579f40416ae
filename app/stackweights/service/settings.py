"""Settings of the service, read from `STACKWEIGHTS_*` environment variables."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from platformdirs import user_data_path
from pydantic import Field, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from stackweights.core.errors import InputError, show
from stackweights.core.limits import Limits
from stackweights.core.parallel import available_cores

_PREFIX = "STACKWEIGHTS_"
_DEFAULT_PORT = 8000
# Each fit process holds its own copy of the solvers, and one fit can use many cores.
_MOST_DEFAULT_PROCESSES = 4

_Duration = Annotated[float, Field(gt=0, le=1e6)]


def _default_database_url() -> str:
    return f"sqlite:///{user_data_path('stackweights', appauthor=False) / 'stackweights.db'}"


class Settings(BaseSettings):
    """Every setting; `docs/settings.md` explains them."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    database_url: str = Field(default_factory=_default_database_url, repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=_DEFAULT_PORT, ge=0, le=65535)
    auth: Literal["auto", "required", "off"] = "auto"
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    internal_name: str = "localhost"
    root_path: str = Field(default="", pattern=r"^(/[A-Za-z0-9._~%@+-]+)*$")
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    fit_processes: PositiveInt = Field(
        default_factory=lambda: min(available_cores(), _MOST_DEFAULT_PROCESSES)
    )
    warm_up: bool = True
    shutdown_seconds: _Duration = 20
    upload_idle_seconds: _Duration = 60
    job_lease_seconds: float = Field(default=15, ge=1, le=1e6)
    job_retention_days: float = Field(default=7, gt=0, le=36_500)

    max_fit_seconds: _Duration = 900
    max_waiting_fits: int = Field(default=64, ge=0)
    max_queued_jobs: PositiveInt = 1_000
    max_job_attempts: PositiveInt = 5
    max_open_requests: PositiveInt = 512

    max_request_bytes: PositiveInt = Limits.request_bytes
    max_cells: PositiveInt = Limits.cells
    max_free_weights: PositiveInt = Limits.free_weights
    max_unpacked_bytes: PositiveInt = Limits.unpacked_bytes
    # Decoding recurses, so the limit must stay well inside the interpreter's own.
    max_json_depth: int = Field(default=Limits.json_depth, ge=1, le=200)
    max_models: PositiveInt = Limits.models
    max_classes: PositiveInt = Limits.classes

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_on_commas(cls, value: Any) -> Any:
        if isinstance(value, str):
            return tuple(name.strip().lower() for name in value.split(",") if name.strip())
        return value

    @field_validator("auth", "internal_name", "log_level", mode="before")
    @classmethod
    def _ignore_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, value: Any) -> Any:
        """Kubernetes sets STACKWEIGHTS_PORT=tcp://… wherever a service has our name."""
        is_link = isinstance(value, str) and value.startswith("tcp://")
        return _DEFAULT_PORT if is_link else value

    @field_validator("root_path", mode="before")
    @classmethod
    def _with_one_leading_slash(cls, value: Any) -> Any:
        return f"/{value.strip(' /')}".rstrip("/") if isinstance(value, str) else value

    @property
    def limits(self) -> Limits:
        names = (limit.name for limit in fields(Limits))
        return Limits(**{name: getattr(self, f"max_{name}") for name in names})


def load_settings(**overrides: Any) -> Settings:
    """Read the environment. Overrides that are not None win over it."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"{_PREFIX}{str(problem['loc'][0]).upper()}"
        message = f"{variable} is {show(problem['input'])}. {problem['msg']}."
        raise InputError("invalid_setting", message, variable) from None
