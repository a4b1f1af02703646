"""Demonstrations on disk, and the training samples made from them.

Each part imports only those before it: episodes, mapping, storage, formats, samples, then conversion and inspection.
"""
