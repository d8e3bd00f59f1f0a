// Keeps the state in step with the server: sends what the user asked for, and follows the job.

import * as api from "./api.js";
import { recipe, typedBlur } from "./form.js";
import { shown, state, update } from "./state.js";

// Milliseconds between questions to the server.
const POLL_PREVIEW = 50;
const POLL_JOB = 200;
const POLL_OFFLINE = 1000;
const POLL_IDLE = 3000;

export class Sync {
  #turn = Promise.resolve();
  #timer = 0;

  constructor(viewer) {
    this.viewer = viewer;
  }

  /** Do what the user asked. Actions take turns, so that a late answer never undoes a newer one. */
  act(action = () => {}) {
    update(state, { problem: "" });
    this.#queue(action);
  }

  /** Take the state that a request answers with. */
  async receive(photo, request) {
    const served = await request.catch((error) => {
      if (error instanceof api.Gone) photo.gone = true;
      throw error;
    });
    const [job, earlier] = [served.job, photo.served.job];
    const ended = job && job.state !== "running" && (job.number !== earlier?.number || earlier.state === "running");
    // A strength that waited for this job was not meant for an earlier result.
    if (ended && job.state !== "done") photo.wantedStrength = null;
    if (ended && job.error) state.problem = job.error;
    state.offline = false;
    update(photo, { served });
  }

  #queue(action) {
    this.#turn = this.#turn.then(async () => {
      clearTimeout(this.#timer);
      let failed = false;
      for (const step of [action, () => this.#sendWishes(state.photo)]) {
        try {
          await step();
        } catch (error) {
          failed = true;
          update(state, { problem: error instanceof api.Gone ? "" : error.message });
        }
      }
      // A request whose answer was lost may still have started a job.
      if (state.photo) this.#timer = setTimeout(() => this.#queue(() => this.#poll()), failed ? 0 : this.#pause());
    });
  }

  #pause() {
    const { running, typing } = shown();
    if (state.offline) return POLL_OFFLINE;
    return running ? (typing ? POLL_PREVIEW : POLL_JOB) : POLL_IDLE;
  }

  async #poll() {
    const { photo } = state;
    if (!photo || photo.gone) return;
    await this.receive(photo, api.state(photo)).catch(() => update(state, { offline: !photo.gone }));
  }

  async #sendWishes(photo) {
    if (!photo || !shown().connected) return;
    const { job, running, result, typing } = shown();
    const wanted = photo.wantedStrength;
    if (photo.page !== photo.served.page) await this.receive(photo, api.state(photo));
    try {
      if (photo.wantsPreview || (typing && wanted !== null)) {
        if (running && typing) return; // each is finished, so that a moving slider shows something
        photo.wantsPreview = false;
        const viewport = { page: photo.page, ...this.viewer.viewport() };
        await this.receive(photo, api.preview(photo, { ...recipe(), typed: typedBlur() }, viewport));
      } else if (running && job.kind !== "adjust") {
        return; // a new strength waits for the blur
      } else if (wanted !== null && result?.adjustable && wanted !== (running ? job : result).strength) {
        await this.receive(photo, api.adjust(photo, result.number, wanted));
      }
    } catch (error) {
      photo.wantedStrength = null;
      throw error;
    }
    if (photo.wantedStrength === wanted) update(photo, { wantedStrength: null });
  }
}
