"""Redis fails over to a real replica: behind one address, and by Sentinel."""

import signal
import time
from contextlib import ExitStack, closing

import pytest
import redis

from tests.faults.plant import LONG, Plant, report
from tests.support.certificates import Certificates
from tests.support.servers import Redis, Server, free_port, program, wait_for
from wearline.config.settings import RedisSettings, Settings
from wearline.core.errors import WearlineError
from wearline.stores import open_store
from wearline.stores.contract import ALL, PARTS, Commit

NO_DELAY = ["--repl-diskless-sync-delay", "0"]


class Sentinel(Server):
    def __init__(self, folder, primary_port, quorum=2, settings=""):
        self.port = free_port()
        command = [program("redis-server"), "sentinel.conf", "--sentinel"]
        super().__init__(command, folder / f"sentinel-{self.port}", "sentinel")
        (self.folder / "sentinel.conf").write_text(
            f"port {self.port}\nbind 127.0.0.1\nsentinel monitor plant 127.0.0.1 {primary_port} {quorum}\n"
            f"sentinel down-after-milliseconds plant 2000\nsentinel failover-timeout plant 5000\n{settings}"
        )


def ask(server, *command):
    with closing(redis.Redis(host="127.0.0.1", port=server.port, protocol=2)) as client:
        return client.execute_command(*command)


def add_replica(plant):
    replica = plant.enter_context(
        Redis(plant.folder, "--replicaof", "127.0.0.1", plant.redis.port, *NO_DELAY)
    )
    wait_for(lambda: ask(replica, "INFO")["master_link_status"] == "up")
    return replica


def ride_out(plant, primary, failed_at):
    """The worker catches up on the new primary, is held to `replay`, and is not said to be absent there."""
    plant.settle()
    report(f"caught up {time.monotonic() - failed_at:.1f} s after the failure")
    wait_for(lambda: ask(primary, "PUBSUB NUMSUB", "wearline:owners:0")[0][1])
    plant.store = plant.enter_context(closing(open_store(Settings(store=primary.url), create=False)))
    plant.finish()


def test_behind_one_address_with_the_old_primary_still_connected(tmp_path, wear_bundle):
    """The replica lags by a third of the stream, and the old primary answers READONLY from then on."""
    with Plant(tmp_path, wear_bundle, redis=NO_DELAY) as plant:
        replica = add_replica(plant)
        plant.feed()
        plant.settle()
        ask(replica, "REPLICAOF", "NO", "ONE")
        plant.feed()
        plant.settle()
        plant.to_redis.target = replica.port
        ask(plant.redis, "REPLICAOF", "127.0.0.1", replica.port)
        failed_at = time.monotonic()
        plant.feed(10)
        ride_out(plant, replica, failed_at)
        assert "writing the fleet again from memory" in plant.worker.log


@pytest.mark.parametrize("how", [signal.SIGKILL, *[signal.SIGSTOP] * LONG], ids=lambda how: how.name)
def test_by_sentinel(tmp_path, wear_bundle, how):
    """A stopped primary answers nothing, like one whose host has gone. The first Sentinel is down too."""
    with Plant(tmp_path, wear_bundle, redis=NO_DELAY) as plant:
        replica = add_replica(plant)
        sentinels = [plant.enter_context(Sentinel(tmp_path, plant.redis.port)) for _ in range(3)]
        wait_for(lambda: all(s.log.count("+sentinel ") >= 2 and "+slave " in s.log for s in sentinels))
        addresses = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
        plant.worker.stop()
        plant.worker.command += ["--store", f"redis+sentinel://{addresses}/plant"]
        plant.worker.start()
        plant.feed()
        sentinels[0].kill()
        plant.redis.process.send_signal(how)
        failed_at = time.monotonic()
        plant.feed()
        ride_out(plant, replica, failed_at)


def test_sentinel_with_tls_and_a_password_of_its_own(tmp_path, monkeypatch):
    ours, port, asking_port = Certificates(tmp_path), free_port(), free_port()
    tls = f"tls-ca-cert-file {ours.ca}\ntls-cert-file {ours.server_cert}\ntls-key-file {ours.server_key}\n"
    flags = [word for line in tls.splitlines() for word in f"--{line}".split(maxsplit=1)]
    watching = f"{tls}tls-port {asking_port}\ntls-replication yes\nrequirepass asking\n"
    url = f"rediss+sentinel://:a%2Fb@127.0.0.1:{asking_port}/plant/3"
    settings = Settings(store=url, redis=RedisSettings(**ours.login))
    with ExitStack() as stack:
        stack.enter_context(Redis(tmp_path, "--tls-port", port, *flags, "--requirepass", "a/b"))
        stack.enter_context(Sentinel(tmp_path, port, 1, f"{watching}sentinel auth-pass plant a/b\n"))
        with pytest.raises(WearlineError, match=r"(?i)authentication"):
            open_store(settings)
        monkeypatch.setenv("WEARLINE_SENTINEL_PASSWORD", "asking")
        store = stack.enter_context(closing(open_store(settings)))
        store.commit(store.claim([ALL], alone=True), Commit({PARTS: ([b"a"], [b"1"])}))
        assert store.get(PARTS, [b"a"]) == [b"1"]
