"""The outputs that the config names. Each one's library is imported only if it is used."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from depthgate_daemon.config import Config
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.outputs.delivery import Delivery, Receiver

SensorsUp = Callable[[], Mapping[str, bool]]
"""Whether each sensor that drives outputs delivers frames. It is called on other threads."""


@contextmanager
def deliveries(
    config: Config, people: Mapping[str, Person], metrics: Metrics, sensors_up: SensorsUp
) -> Iterator[list[Delivery]]:
    with ExitStack() as stack:
        receivers = _receivers(config, sensors_up)
        yield [stack.enter_context(closing(Delivery(*each, people, metrics))) for each in receivers]


def _receivers(config: Config, sensors_up: SensorsUp) -> Iterator[tuple[str, Receiver]]:
    if config.mqtt is not None:
        from depthgate_daemon.outputs.mqtt import Mqtt

        yield "mqtt", Mqtt(config.mqtt, sensors_up)
    for number, webhook in enumerate(config.webhooks, 1):
        from depthgate_daemon.outputs.webhook import Webhook

        yield f"webhook {number}", Webhook(webhook)  # not its URL, which may hold a secret
