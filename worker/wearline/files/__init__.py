"""The one reader of users' tables: readings, events, work orders, machines, lifetimes and tags."""
