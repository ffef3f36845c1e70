import shutil
import signal
from pathlib import Path

from tests.faults.history import Replayed
from tests.faults.plant import Plant
from tests.support.models import save_wear_bundle, wear_layout
from tests.support.servers import wait_for
from wearline.models.bundle import GRAPH

RELOADS = "wearline_model_reloads_total"


def identity(worker):
    return [sample.labels for sample in worker.samples() if sample.name == "wearline_model_info"]


def test_bad_bundles_are_refused_while_the_old_model_serves_and_no_state_is_lost(tmp_path, wear_bundle):
    model = Path(shutil.copytree(wear_bundle, tmp_path / "model"))
    with Plant(tmp_path, model) as plant:
        worker, before = plant.worker, identity(plant.worker)
        breakages = [
            lambda: (model / GRAPH).write_bytes((model / GRAPH).read_bytes()[:-50]),
            lambda: save_wear_bundle(model, wear_layout(unit="cycles")),  # sound, but not for these ages
            lambda: shutil.rmtree(model),
        ]
        for count, spoil in enumerate(breakages, 1):
            plant.feed(30)
            plant.settle()
            spoil()
            worker.wait_for_metric(RELOADS, count, outcome="refused")
            assert not plant.problems() and identity(worker) == before
        assert "the stored ages are in hours" in worker.log
        shutil.copytree(wear_bundle, model)
        worker.wait_for_metric(RELOADS, 1, outcome="loaded")
        plant.feed(30)
        worker.process.send_signal(signal.SIGHUP)
        worker.wait_for_metric(RELOADS, 2, outcome="loaded")
        plant.finish()


def test_a_new_model_scores_the_history_that_the_old_one_gathered(tmp_path, wear_bundle):
    """The worker starts on a model that sees no wear, and ends as if it had run the true one throughout."""
    blind, link = tmp_path / "blind", tmp_path / "current"
    save_wear_bundle(blind, hours_lost=0)
    link.symlink_to(blind)
    with Plant(tmp_path, link, "sqlite") as plant:
        plant.feed(20)
        plant.settle()
        before, served = identity(plant.worker), plant.worker.forecasts()
        (tmp_path / "next").symlink_to(wear_bundle)
        (tmp_path / "next").replace(link)
        plant.worker.wait_for_metric(RELOADS, 1, outcome="loaded")
        wait_for(lambda: plant.worker.forecasts() != served, "the parts to be scored again with no input")
        assert identity(plant.worker) != before
        Replayed(wear_bundle, plant.sent).check_forecasts(plant.worker.forecasts())
        plant.finish()
