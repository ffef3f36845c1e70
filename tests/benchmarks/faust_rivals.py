"""A plain Faust agent. Given a model and Redis it works the usual way; without, it only acknowledges.

python -m tests.benchmarks.faust_rivals TALLY BROKER TOPIC [MODEL REDIS_URL]
"""

import asyncio
import sys
from pathlib import Path

import faust

from tests.benchmarks.harness import Tally
from tests.benchmarks.usual import Usual


async def main(tally, broker, topic, model=None, store=None):
    done = Tally(tally).cell
    usual = model and Usual(Path(model), store)
    app = faust.App(topic, broker=f"kafka://{broker}", web_enabled=False, topic_disable_leader=True)

    @app.agent(app.topic(topic, key_serializer="raw", value_serializer="raw"))
    async def agent(stream):
        async for payload in stream:  # which acknowledges each
            done[0] += usual.handle(payload) if usual else b'"values"' in payload

    await app.start()
    done[0] = 1
    await app.wait_until_stopped()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
