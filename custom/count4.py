"""`count` on lists of four letters, in which fewer places look alike."""

from cotscope.tasks.builtin.count import Count


class CountAmongFour(Count):
    name = "count4"
    alphabet = ("a", "b", "c", "d")
