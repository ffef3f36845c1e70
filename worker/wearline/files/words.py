"""Words that stand for yes and no, as spreadsheets in several languages save them."""

TRUE = ("true", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "vero", "waar")
FALSE = ("false", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar", "nee")
