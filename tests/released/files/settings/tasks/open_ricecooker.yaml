# Press a rice cooker's latch, so that its lid springs open.
format_version: 1
name: open_ricecooker
cameras: [wrist]
scene: open_ricecooker
time_limit: 20.0
bundle: package://ami_bringup/models/open_ricecooker
