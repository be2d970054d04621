"""`[mqtt]`, `[[webhooks]]` and `[log]`: where decisions go."""

import re
from typing import Self

from pydantic import Field, HttpUrl, model_validator

from depthgate_daemon.config.section import FilePath, Section, is_loopback


class LogConfig(Section):
    keep_days: float = Field(default=30, gt=0, le=36_500)


class MqttConfig(Section):
    host: str = Field(min_length=1)
    port: int | None = Field(default=None, ge=1, le=65535)
    topic: str = Field(default="depthgate", max_length=200)
    username: str | None = None
    password_file: FilePath | None = None
    tls: bool | None = None
    ca_file: FilePath | None = None
    home_assistant: bool = False
    discovery_prefix: str = Field(default="homeassistant", max_length=200)

    @model_validator(mode="after")
    def _can_publish(self) -> Self:
        if re.search(r"[/@\s]", self.host) or self.host.count(":") == 1:
            raise ValueError("host is a name or an IP address alone; set port and tls with keys of their own")
        for key, topic in (("topic", self.topic), ("discovery_prefix", self.discovery_prefix)):
            if not topic or set(topic) & set("+#\0"):
                raise ValueError(f"{key} must not be empty, nor hold + or #")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.ca_file and self.tls is False:
            raise ValueError("ca_file is for TLS, which is turned off")
        return self

    @property
    def encrypted(self) -> bool:
        return (self.ca_file is not None or not is_loopback(self.host)) if self.tls is None else self.tls


class WebhookConfig(Section):
    url: HttpUrl
    secret_file: FilePath
    ca_file: FilePath | None = None
    allow_http: bool = False

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.url.scheme == "http" and not (self.allow_http or is_loopback(self.url.host or "")):
            raise ValueError("names would cross the network in the clear: use an https URL, or set allow_http = true")
        return self
