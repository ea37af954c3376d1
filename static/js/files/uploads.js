// The queue of uploads. One file travels at a time, hashed as it is read.

import { sha256 } from "../../vendor/noble/sha2.js";
import { bytesToHex } from "../../vendor/noble/utils.js";
import { Failure, inDoubt } from "./device.js";
import { askReplace } from "./dialogs.js";
import { encode, join, size } from "./names.js";
import { Row } from "./transfers.js";
import { gettext, ngettext } from "../words.js";

const CHUNK_BYTES = 256 << 10;
const counted = (count) => ngettext("%(count)s file", "%(count)s files", count, { count: count.toLocaleString("en") });
const CANCELLED = { code: "cancelled", detail: gettext("It was cancelled.") };
const UNREADABLE = { code: "failed", detail: gettext("The browser can't read the file. It may have changed since it was chosen.") };
// After one of these, there is no use in going on with the rest of a folder.
const FINAL = ["cancelled", "lost", "away", "unknown"];
const bytesOf = (steps) => steps.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);

export class Uploads {
  #waiting = [];
  #current = null;
  #device;
  #onchange;

  /** `onchange()` is called when something may have arrived on the device. */
  constructor(device, onchange) {
    this.#device = device;
    this.#onchange = onchange;
    addEventListener("beforeunload", (event) => (this.#current || this.#waiting.length) && event.preventDefault());
  }

  add(folder, items) {
    // Shared by all that was dropped together, for "do the same for the others".
    const together = { several: items.length > 1 || items[0]?.steps.length > 2, replace: null };
    for (const { name, steps } of items) {
      const job = { folder, steps, together, isFolder: !steps[0].file, cancelled: false };
      job.row = new Row("up", encode(name), { cancel: () => this.#cancel(job), retry: () => this.#retry(job) });
      this.#waiting.push(job);
    }
    this.work();
  }

  #cancel(job) {
    job.cancelled = true;
    if (job === this.#current) return this.#device.pipe?.send({ type: "cancel_upload" });
    this.#waiting = this.#waiting.filter((other) => other !== job);
    job.row.end(CANCELLED);
  }

  #retry(job) {
    Object.assign(job, { cancelled: false, together: { several: job.steps.length > 1, replace: null } });
    job.row.waiting();
    this.#waiting.push(job);
    this.work();
  }

  /** What is waiting stays so while the device is away. */
  async work() {
    while (!this.#current && this.#device.pipe && this.#waiting.length) {
      const job = (this.#current = this.#waiting.shift());
      job.row.end(await this.#run(job));
      this.#current = null;
      this.#onchange();
    }
  }

  /** Leaves in `job.steps` what a retry has to do. */
  async #run(job) {
    const total = bytesOf(job.steps);
    const files = job.steps.filter(({ file }) => file).length;
    const tally = { bytes: 0, files: 0, sent: [], skipped: [], failed: [] };
    let problem, hash;
    for (const [at, step] of job.steps.entries()) {
      const place = { folder: step.parts.slice(0, -1).map(encode).reduce(join, job.folder), name: encode(step.parts.at(-1)) };
      const count = job.isFolder ? `${gettext("File %(number)s of %(files)s", { number: Math.min(tally.files + 1, files), files })} · ` : "";
      try {
        if (job.cancelled) throw new Failure(CANCELLED);
        if (step.file) {
          hash = await this.#upload(job, place, step.file, (sent) => job.row.progress(tally.bytes + sent, total, count));
          tally[hash ? "sent" : "skipped"].push(step);
        } else await this.#makeFolder(place);
      } catch (failure) {
        const detail = job.isFolder && failure.code !== "cancelled" ? `${step.parts.join("/")}: ${failure.message}` : failure.message;
        // Without its folder, a file would fail too, or follow a link of that name.
        const final = FINAL.includes(failure.code) || !step.file;
        if (final || !problem) problem = { code: failure.code, detail };
        tally.failed = tally.failed.concat(final ? job.steps.slice(at) : step);
        if (final) break;
      }
      tally.bytes += step.file?.size ?? 0;
      tally.files += step.file ? 1 : 0;
    }
    job.steps = tally.failed.concat(tally.skipped);
    if (!job.isFolder) {
      const done = { code: "succeeded", detail: gettext("Uploaded, %(size)s", { size: size(total) }), sha256: hash };
      return problem ?? (hash ? done : { code: "cancelled", detail: gettext("Skipped.") });
    }
    const kept = tally.skipped.length ? gettext(", skipped %(count)s", { count: tally.skipped.length }) : "";
    const sent = tally.sent.length;
    if (problem) {
      const values = { sent, files: counted(files), skipped: kept, problem: problem.detail };
      return { ...problem, detail: gettext("Uploaded %(sent)s of %(files)s%(skipped)s. %(problem)s", values) };
    }
    const values = { files: counted(sent), size: size(bytesOf(tally.sent)), skipped: kept };
    return { code: "succeeded", detail: gettext("Uploaded %(files)s, %(size)s%(skipped)s", values) };
  }

  async #makeFolder(place) {
    await this.#device.change({ type: "new_folder", ...place }).catch((failure) => {
      if (failure.code !== "exists") throw failure;
    });
  }

  /** Resolves to its SHA-256, or to nothing if the person would rather keep what is there. */
  async #upload(job, place, file, progress) {
    for (let replaces = null; ; ) {
      try {
        return await this.#send(job, { type: "upload", ...place, size: file.size, replaces }, file, progress);
      } catch (failure) {
        if (failure.code !== "exists") throw failure;
        replaces = failure.version;
      }
      if (job.cancelled) throw new Failure(CANCELLED);
      const { together } = job;
      const { replace, always } = together.replace ?? (await askReplace(join(place.folder, place.name), together.several));
      if (always) together.replace = { replace, always };
      if (!replace) return null;
    }
  }

  async #send(job, request, file, progress) {
    const { pipe } = this.#device;
    let stage = "sending";
    const pour = async () => {
      const hash = sha256.create();
      progress(0);
      for (let at = 0; at < file.size; at += CHUNK_BYTES) {
        const chunk = new Uint8Array(await file.slice(at, at + CHUNK_BYTES).arrayBuffer());
        if (stage !== "sending" || job.cancelled) return;
        hash.update(chunk);
        await pipe.send(chunk);
        progress(at + chunk.length);
      }
      if (stage !== "sending" || job.cancelled) return;
      stage = "sent";
      pipe.send({ type: "finish", sha256: bytesToHex(hash.digest()) });
    };
    const giveUp = () => {
      if (stage !== "sending") return;
      stage = "unreadable";
      pipe.send({ type: "cancel_upload" });
    };
    try {
      return (await this.#device.ask(request, () => pour().catch(giveUp))).sha256;
    } catch (failure) {
      if (stage === "unreadable") throw new Failure(UNREADABLE);
      throw stage === "sent" && failure.code === "lost" ? inDoubt() : failure;
    } finally {
      stage = "over";
    }
  }
}
