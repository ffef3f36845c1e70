"""Records what a real sender publishes through Mosquitto, as NAME.captured beside this file.

    python -m tests.formats.senders.capture NAME MESSAGES COMMAND...

The command finds the broker's port in BROKER_PORT, and is killed once it has sent so many messages. Each sender's
file says how it was run. A line of the recording is a topic, a tab and the payload, in hexadecimal for Sparkplug.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.servers import Mosquitto, Process
from wearline.config.brokers import MqttSettings
from wearline.mqtt.broker import Broker

HERE = Path(__file__).parent


def captured(name):
    """The messages, as a source hands them over."""
    lines = [line.split("\t") for line in (HERE / f"{name}.captured").read_text("utf-8").splitlines()]
    return [
        (topic, bytes.fromhex(text) if _is_binary(topic) else text.encode(), False) for topic, text in lines
    ]


def _is_binary(topic):
    return topic.startswith("spBv1.0/")


def capture(name, count, command):
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder) as broker,
        closing(Broker(MqttSettings(url=broker.url)).connect("capture")) as link,
    ):
        request, inbox = link.subscribe("#", 0), link.client.inbox
        link.wait(lambda: request.answered, 10)
        with Process(command, folder, name, {"BROKER_PORT": str(broker.port)}) as sender:
            link.wait(lambda: len(inbox) >= count or sender.process.poll() is not None, 60)
            assert len(inbox) >= count, sender.log
        link.wait(lambda: False, 1)  # for its will
    lines = [
        f"{topic}\t{body.hex() if _is_binary(topic) else body.decode().strip()}\n" for topic, body, _ in inbox
    ]
    (HERE / f"{name}.captured").write_text("".join(lines), "utf-8")


if __name__ == "__main__":
    capture(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
