"""Policies that run on a server, and speak openpi's websocket protocol."""
