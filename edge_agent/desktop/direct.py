"""The peer-to-peer route: WebRTC, straight to the browser or through a TURN server. Slow to import."""

import asyncio
import json
import logging
from contextlib import suppress
from typing import Any

from aiortc import RTCBundlePolicy, RTCConfiguration, RTCIceServer, RTCPeerConnection, RTCSessionDescription
from aiortc.sdp import candidate_from_sdp

from edge_agent.desktop.messages import Offer
from edge_agent.desktop.patches import AudioFeed, VideoFeed
from edge_agent.desktop.pipes import Audio, Video
from edge_agent.desktop.routes import Listener, Relayed, Route

log = logging.getLogger(__name__)

MAX_CANDIDATES = 64
MAX_BUFFERED_BYTES = 64 << 10
CLOSE_S = 1


class Direct(Route):
    carries_sound = True

    def __init__(self, listener: Listener, signalling: Relayed, offer: Offer) -> None:
        super().__init__(listener)
        self.attempt = offer.attempt
        self._signalling, self._offer = signalling, offer
        # Given no list at all, aiortc would ask a public STUN server.
        servers = [RTCIceServer(each.urls, each.username, each.credential) for each in signalling.pipe.ice_servers]
        self._peer = RTCPeerConnection(RTCConfiguration(iceServers=servers, bundlePolicy=RTCBundlePolicy.MAX_BUNDLE))
        self._video = VideoFeed(self._peer.addTransceiver("video", "sendonly").sender, self.rate, self._damaged)
        self._audio = AudioFeed(self._peer.addTransceiver("audio", "sendonly").sender)
        self._channel = self._peer.createDataChannel("desktop", negotiated=True, id=0)
        self._candidates: asyncio.Queue[str] = asyncio.Queue(MAX_CANDIDATES)
        self._gathering: asyncio.Task[None] | None = None
        self._over, self._has_room = asyncio.Event(), asyncio.Event()
        self._channel.on("message", lambda text: listener.page_said(self, text))
        self._channel.on("open", self._has_room.set)
        self._channel.on("bufferedamountlow", self._has_room.set)
        self._channel.on("close", self.close)
        self._peer.on("connectionstatechange", self._state_changed)

    def add_candidate(self, line: str) -> None:
        with suppress(asyncio.QueueFull):
            self._candidates.put_nowait(line)

    def play(self, sound: Audio) -> None:
        self._audio.play(sound)

    def close(self) -> None:
        self._over.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job) for job in (self._answer(), self._send_news(), self._send_frames())]
                await self._over.wait()
                for task in tasks:
                    task.cancel()
                self.listener.route_closed(self)
            # aioice can't be stopped while it asks STUN and TURN servers: its requests would outlive their sockets.
            if self._gathering:
                await asyncio.wait([self._gathering])
        except* Exception as errors:
            # aiortc has no one error for an offer that it can't use, and the page still has the other route.
            log.warning("A peer-to-peer connection failed: %r", errors.exceptions[0])
            self._signalling.tell({"type": "answer", "attempt": self.attempt, "sdp": None})
        finally:
            self.listener.route_closed(self)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._peer.close(), CLOSE_S)

    def _state_changed(self) -> None:
        if self._peer.connectionState in ("failed", "closed"):
            self.close()

    def _damaged(self) -> None:
        self.listener.keyframe_wanted(self)

    async def _answer(self) -> None:
        await self._peer.setRemoteDescription(RTCSessionDescription(self._offer.sdp, "offer"))
        self._gathering = asyncio.create_task(self._peer.setLocalDescription(await self._peer.createAnswer()))
        await asyncio.shield(self._gathering)
        self._signalling.tell({"type": "answer", "attempt": self.attempt, "sdp": self._peer.localDescription.sdp})
        # Side by side, because a name in .local takes a second to fail.
        async with asyncio.TaskGroup() as group:
            for _ in range(MAX_CANDIDATES):
                group.create_task(self._try_candidate(await self._candidates.get()))

    async def _try_candidate(self, line: str) -> None:
        with suppress(AssertionError, ValueError, IndexError, OSError):
            candidate = candidate_from_sdp(line.removeprefix("candidate:"))
            candidate.sdpMLineIndex = 0
            await self._peer.addIceCandidate(candidate)

    async def _send(self, message: dict[str, Any]) -> None:
        while self._channel.readyState != "open" or self._channel.bufferedAmount > MAX_BUFFERED_BYTES:
            self._has_room.clear()
            await self._has_room.wait()
        self._channel.send(json.dumps(message))

    async def _send_frame(self, frame: Video) -> None:
        await self._video.send(frame)
