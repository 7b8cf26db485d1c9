"""Common cover links (Seginer 2007): an incremental parser that learns as it reads.

The work is sequential branching on short lists, so it is plain Python over integers.
"""
