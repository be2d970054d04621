"""The outputs that the config names. Each one's library is imported only if it is used."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from depthgate_daemon.config import Config
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.outputs.delivery import Delivery, Receiver


@contextmanager
def deliveries(config: Config, people: Mapping[str, Person], metrics: Metrics) -> Iterator[list[Delivery]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Delivery(*each, people, metrics))) for each in _receivers(config)]


def _receivers(config: Config) -> Iterator[tuple[str, Receiver]]:
    if config.mqtt is not None:
        from depthgate_daemon.outputs.mqtt import Mqtt

        yield "mqtt", Mqtt(config.mqtt)
    for number, webhook in enumerate(config.webhooks, 1):
        from depthgate_daemon.outputs.webhook import Webhook

        yield f"webhook {number}", Webhook(webhook)  # not its URL, which may hold a secret
