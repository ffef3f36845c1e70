"""Words that stand for yes and no, as historians and spreadsheets in several languages save them."""

TRUE = ("true", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "vero", "waar")
FALSE = ("false", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar", "nee")
ON = (*TRUE, "on", "running", "run")
OFF = (*FALSE, "off", "stopped", "stop", "idle")
# Of a quality column. 192 to 219 are OPC's codes for good.
GOOD = frozenset({"ok", "valid", "gut", "bon", *TRUE, *map(str, range(192, 220))})
