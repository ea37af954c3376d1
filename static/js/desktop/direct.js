// The peer-to-peer route: one WebRTC connection, signalled over a pipe.

const CODECS = ["h264", "vp8", "vp9", "av1"];
let attempts = 0;

export class Direct {
  heardAt = 0;
  closed = false;
  #attempt = ++attempts;
  #peer;
  #channel;

  /** `onmessage(message)` hears the device, and `onchange()` is called when the route opens or closes. */
  constructor(pipe, { onmessage, onchange }) {
    const peer = (this.#peer = new RTCPeerConnection({ iceServers: pipe.iceServers, bundlePolicy: "max-bundle" }));
    const receive = (kind) => new MediaStream([peer.addTransceiver(kind, { direction: "recvonly" }).receiver.track]);
    this.picture = receive("video");
    this.sound = receive("audio");
    this.onchange = onchange;
    this.#channel = peer.createDataChannel("desktop", { negotiated: true, id: 0 });
    this.#channel.onmessage = ({ data }) => {
      this.heardAt = performance.now();
      onmessage(JSON.parse(data));
    };
    this.#channel.onopen = () => {
      this.heardAt = performance.now();
      onchange();
    };
    this.#channel.onclose = () => this.close();
    peer.onconnectionstatechange = () => peer.connectionState === "failed" && this.close();
    const signal = (message) => pipe.send({ ...message, attempt: this.#attempt });
    peer.onicecandidate = ({ candidate }) => candidate?.candidate && signal({ type: "candidate", candidate: candidate.candidate });
    peer.setLocalDescription().then(
      () => signal({ type: "offer", sdp: peer.localDescription.sdp }),
      () => this.close(),
    );
  }

  get isOpen() {
    return !this.closed && this.#channel.readyState === "open";
  }

  get codecs() {
    const agreed = this.#peer.remoteDescription.sdp.toLowerCase();
    return CODECS.filter((codec) => agreed.includes(` ${codec}/90000`));
  }

  accept({ attempt, sdp }) {
    if (attempt !== this.#attempt) return;
    if (!sdp) return this.close();
    this.#peer.setRemoteDescription({ type: "answer", sdp }).catch(() => this.close());
  }

  send(message) {
    if (this.isOpen) this.#channel.send(JSON.stringify(message));
  }

  /** The path, and running totals. */
  async measure() {
    const stats = await this.#peer.getStats();
    const rows = [...stats.values()];
    const video = rows.find(({ type, kind }) => type === "inbound-rtp" && kind === "video");
    const chosen = rows.find(({ type }) => type === "transport")?.selectedCandidatePairId;
    const pair = stats.get(chosen) ?? rows.find(({ selected }) => selected);
    const relayed = [pair?.localCandidateId, pair?.remoteCandidateId].some((id) => stats.get(id)?.candidateType === "relay");
    return { path: relayed ? "turn" : "direct", frames: video?.framesDecoded ?? 0, bytes: video?.bytesReceived ?? 0 };
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#peer.close();
    this.onchange();
  }
}
