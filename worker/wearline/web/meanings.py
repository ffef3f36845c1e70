"""What each flag of a forecast means, as the page and `status` word it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Meaning:
    label: str  # beside a part in a list. Empty for what is often true of a whole fleet
    text: str
    explains: bool = False  # it can be why a part's action is `unknown`
    covered_by: str | None = None  # a flag beside which it tells nothing new


MEANINGS = {
    "age_assumed": Meaning("", "No installation is on record, so the age is assumed."),
    "assumed": Meaning("", "The model's lifetimes were assumed, not fitted."),
    "extrapolated": Meaning(
        "extrapolated",
        "The forecast reaches past the oldest age seen in training.",
        covered_by="beyond_record",
    ),
    "unseen_category": Meaning("new attribute", "An attribute has a value that training never saw."),
    "missing_attribute": Meaning("missing attribute", "An attribute that the model uses is missing."),
    "missing_signal": Meaning("missing signal", "A signal that the model uses has no usable value.", True),
    "sensor_fault": Meaning("sensor fault", "A sensor is faulty, and its values are left out.", True),
    "unfamiliar": Meaning("unfamiliar", "The inputs are unlike any in training."),
    "stale": Meaning("not reporting", "The machine has stopped reporting.", True),
    "idle": Meaning("idle", "The machine is not running, so the part does not age."),
    "no_meter": Meaning("no meter", "The model's unit needs a meter, and the machine sends none.", True),
    "run_to_failure": Meaning("", "No planned replacement is cheaper than running to failure."),
    "model_error": Meaning("model error", "The model gave no usable curve for this part.", True),
    "beyond_record": Meaning("", "The history cannot tell when this part will fail, so its risk is given."),
    "no_model": Meaning("", "No model forecasts this part's life yet.", True),
    "settling": Meaning(
        "settling", "The part is new, and its first values look bad. They may yet prove a spike.", True
    ),
    "inspected": Meaning(
        "inspected",
        "An inspection found the part in good order. It alerts again only if it gets clearly worse.",
    ),
    "recovered": Meaning("improving", "The readings are better than when the alert was raised."),
    "changed": Meaning("changed", "The machine has left its normal behaviour."),
    "held_back": Meaning("values held back", "Recent values were held back as leaps or as unusable.", True),
    "unlike_training": Meaning(
        "unlike training", "A signal cannot be what the model was trained on. Check its unit.", True
    ),
    "meter_fault": Meaning("meter fault", "The meter is stuck, is absent or runs too fast.", True),
    "rejected": Meaning("messages rejected", "The machine's latest messages were rejected.", True),
    "limit": Meaning("past a limit", "A signal is past its alarm limit.", True),
}


def worth_telling(flags: list[str]) -> list[str]:
    """A newer worker may have flags that this version does not know, and they are kept."""
    return [flag for flag in flags if flag not in MEANINGS or MEANINGS[flag].covered_by not in flags]
