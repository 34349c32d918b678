"""A study: its params, checked against the tasks and protocols, and the items and shards that follow from them."""

from cotscope.study.grid import Shard
from cotscope.study.study import Study, load_study

__all__ = ["Shard", "Study", "load_study"]
