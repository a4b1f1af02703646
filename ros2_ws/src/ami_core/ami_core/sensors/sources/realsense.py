"""A RealSense's colour frames, with its depth aligned to them."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.sensors.intrinsics import Lens
from ami_core.sensors.sources.source import Capture, Source, SourceLost

TIMEOUT_MS, POLL_MS = 1000, 50
MAX_AGE = 1.0
"""A frame that claims to be older is from a recording, or from before the camera's clock was matched to ours."""

SYSTEM_PACKAGES = {"libusb-1.0.so": "libusb-1.0-0", "libudev.so": "libudev1"}
"""The libraries that pyrealsense2's wheel links and does not bring, and the Debian or Ubuntu package of each."""


class RealSense(Source):
    def __init__(self, device: str, size: tuple[int, int], rate: float) -> None:
        try:
            import pyrealsense2
        except ImportError as error:
            raise AmiError(f"a RealSense needs pyrealsense2 ({error}). Run: {_install_command(error)}") from None
        self._rs, self._device, self._mode = pyrealsense2, device, (size, round(rate))
        self._align = pyrealsense2.align(pyrealsense2.stream.color)
        self._pipeline: Any = None
        self._playback: Any = None

    def read(self) -> Capture:
        frames = self._frames()
        received = time.monotonic()
        frames = self._align.process(frames)
        colour, depth = frames.get_color_frame(), frames.get_depth_frame()
        age = time.time() - colour.get_timestamp() / 1000
        if colour.get_frame_timestamp_domain() == self._rs.timestamp_domain.global_time and 0 <= age < MAX_AGE:
            received = time.monotonic() - age
        counts = np.asarray(depth.get_data())
        metres = np.where(counts > 0, counts * np.float32(depth.get_units()), np.float32("nan"))
        return Capture(np.array(colour.get_data()), received, metres)  # Copies: the SDK has only 16 buffers.

    def lens(self) -> Lens:
        """The colour camera's factory calibration."""
        found = self._frames().get_color_frame().profile.as_video_stream_profile().intrinsics
        if found.model in (self._rs.distortion.ftheta, self._rs.distortion.kannala_brandt4):
            raise AmiError(f"RealSense '{self._device}' has a fisheye. Use 'ami calibrate fisheye'.")
        size = {"width": found.width, "height": found.height}
        return Lens(**size, fx=found.fx, fy=found.fy, cx=found.ppx, cy=found.ppy, k=found.coeffs, model="plumb_bob")

    def close(self) -> None:
        if self._pipeline is not None:
            with suppress(RuntimeError):  # An unplugged camera has stopped already.
                self._pipeline.stop()
                if self._playback is not None:
                    # This only waits for the SDK's reader, which aborts the process if the device is freed under it.
                    self._playback.resume()
            self._pipeline = self._playback = None

    def _frames(self) -> Any:
        try:
            self._pipeline = self._pipeline or self._open()
            return self._replayed() or self._pipeline.wait_for_frames(TIMEOUT_MS)
        except RuntimeError as error:
            (width, height), rate = self._mode
            raise SourceLost(
                f"RealSense '{self._device}' gives no {width}×{height} frames at {rate} Hz ({error}). Check its USB 3 "
                "cable, and its serial number and modes with rs-enumerate-devices."
            ) from None

    def _replayed(self) -> Any:
        """A recording's next frames, from its start once it has ended. None for a camera, or if none come.

        The SDK can repeat a recording itself, but it may crash or hang if it is stopped while it starts again.
        """
        if self._playback is None:
            return None
        for _ in range(TIMEOUT_MS // POLL_MS):
            found, frames = self._pipeline.try_wait_for_frames(POLL_MS)
            if found:
                return frames
            if self._playback.current_status() == self._rs.playback_status.stopped:
                self.close()
                self._pipeline = self._open()
        return None

    def _open(self) -> Any:
        rs, (size, rate) = self._rs, self._mode
        config, pipeline = rs.config(), rs.pipeline()
        if Path(self._device).is_absolute():
            config.enable_device_from_file(self._device, repeat_playback=False)
        elif self._device != "any":
            config.enable_device(self._device)
        config.enable_stream(rs.stream.color, *size, rs.format.rgb8, rate)
        config.enable_stream(rs.stream.depth, rs.format.z16, rate)
        device = pipeline.start(config).get_device()
        self._playback = device.as_playback() if device.is_playback() else None
        return pipeline


def _install_command(error: ImportError) -> str:
    for library, package in SYSTEM_PACKAGES.items():
        if library in str(error):
            return f"sudo apt-get install {package}"
    return "pip install '.[realsense]'"
