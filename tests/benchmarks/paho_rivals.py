"""A plain paho subscriber. Given a model and Redis it works the usual way; without, it only acknowledges.

python -m tests.benchmarks.paho_rivals TALLY PORT [MODEL REDIS_URL]
"""

import sys
from pathlib import Path

import paho.mqtt.client as paho

from tests.benchmarks.harness import Tally
from tests.benchmarks.usual import Usual


def main(tally, port, model=None, store=None):
    done = Tally(tally).cell
    usual = model and Usual(Path(model), store)

    def on_message(client, userdata, message):
        readings = usual.handle(message.payload) if usual else b'"values"' in message.payload
        client.ack(message.mid, 1)
        done[0] += readings

    def on_subscribe(*details):
        done[0] = done[0] or 1

    # Version 3.1.1, which costs paho far less than 5.
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "rival", clean_session=False, manual_ack=True)
    client.on_connect = lambda *details: client.subscribe("wearline/in/#", 1)
    client.on_subscribe, client.on_message = on_subscribe, on_message
    client.connect("127.0.0.1", int(port))
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
