"""`wearline demo`: a broker, simulated pumps, the real worker and a mechanic, in one process."""

from pathlib import Path

MODEL = Path(__file__).with_name("model")
