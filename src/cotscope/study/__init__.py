"""A study: its params, checked against the tasks and protocols, and the items and shards that follow from them."""

from cotscope.study.design import Shard, Study, load_study

__all__ = ["Shard", "Study", "load_study"]
