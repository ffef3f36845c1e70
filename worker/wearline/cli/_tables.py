"""The two tables that a live command may be given. pandas is loaded only if one is."""

from collections.abc import Mapping

from wearline.config.settings import Settings
from wearline.core.events import Attributes
from wearline.formats.tags import Tag


def side_tables(settings: Settings) -> tuple[Mapping[str, Attributes], Mapping[str, Tag]]:
    """The machines' attributes and the tag table."""
    attributes: Mapping[str, Attributes] = {}
    tags: Mapping[str, Tag] = {}
    if settings.machines:
        from wearline.files.history import read_machines

        attributes = read_machines(settings.machines, settings.files)
    if settings.tags:
        from wearline.files.tags import read_tags

        tags = read_tags(settings.tags, settings.files)
    return attributes, tags
