"""A sweep: everything that one model is asked in a study. These are the names that a study's flow and stage use."""

from cotscope.models.faults import ServerDown
from cotscope.sweep.generate import generate
from cotscope.sweep.job import Job
from cotscope.sweep.live.shards import OpenShard, ShardTally

__all__ = ["Job", "OpenShard", "ServerDown", "ShardTally", "generate"]
