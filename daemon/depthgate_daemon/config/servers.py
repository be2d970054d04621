"""`[http]`, `[metrics]` and `[network]`: what the daemon listens on."""

from typing import Self

from pydantic import Field, model_validator

from depthgate_daemon.config.section import FilePath, Section, is_loopback


class ServerConfig(Section):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int | None = Field(default=None, ge=0, le=65535)
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None

    @model_validator(mode="after")
    def _has_both_files(self) -> Self:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("set both tls_cert and tls_key, or neither")
        return self

    @property
    def exposed(self) -> bool:
        return self.enabled and self.tls_cert is None and not is_loopback(self.host)


class HttpConfig(ServerConfig):
    token_file: FilePath | None = None
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.exposed and not self.allow_http:
            raise ValueError("tokens and faces must not cross a network in the clear: set tls_cert and tls_key")
        return self


class MetricsConfig(ServerConfig):
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.exposed and not self.allow_http:
            raise ValueError("beyond loopback, set tls_cert and tls_key, or on a private network allow_http = true")
        return self


class NetworkConfig(Section):
    listen: str | None = Field(default=None, min_length=1)
    port: int = Field(default=9480, ge=1, le=65533)
    keys: FilePath | None = None
