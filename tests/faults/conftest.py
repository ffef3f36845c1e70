import os


def pytest_collection_modifyitems(items):
    """In a soak, the tests with a timeout of their own are the longest. Put first, each gets its own process."""
    if os.environ.get("WEARLINE_SOAK"):
        items.sort(key=lambda item: item.get_closest_marker("timeout") is None)
