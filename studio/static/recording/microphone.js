// The microphone's samples, and when each was heard by the page's clock, which pointer events use.
// A MediaRecorder would not say when its first sample was taken.

// These would delay the sound, by a time that the browser does not tell.
const RAW = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const STRETCH = 100; // milliseconds
const AHEAD = 50; // stretches
const PATIENCE = 5000; // milliseconds to wait for a first sample

const REASONS = {
  NotAllowedError: "The microphone was refused. You can allow it beside the browser's address bar.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

export class Microphone {
  level = 0;
  #blocks = [];
  #count = 0;
  #zeros = new Map(); // for each stretch, the page's time at which the recording began
  #lastZero = 0;

  /** Resolves once samples come. `onEnd` is called if the microphone is unplugged. */
  static async open(onEnd) {
    if (!navigator.mediaDevices)
      throw new Error("A browser gives the microphone only to a page at localhost or 127.0.0.1.");
    const microphone = new Microphone();
    try {
      await microphone.#start(onEnd);
      return microphone;
    } catch (error) {
      microphone.#release();
      throw new Error(REASONS[error.name] ?? `The microphone does not work: ${error.message}.`);
    }
  }

  get seconds() {
    return this.#count / this.context.sampleRate;
  }

  /** The place in the recording, in seconds, of a time by the page's clock.
   *  Blocks are often handed over late and never early, so the earliest zero is right. Only those
   *  of the next seconds count, since the two clocks drift, and sound may have been lost before. */
  place(time) {
    const first = Math.floor(time / STRETCH);
    const ahead = Array.from({ length: AHEAD }, (_, n) => this.#zeros.get(first + n) ?? Infinity);
    const zero = Math.min(...ahead);
    return (time - (zero < Infinity ? zero : this.#lastZero)) / 1000;
  }

  /** The recording, as a WAV. */
  stop() {
    this.#release();
    return new Blob([wavHeader(this.#count, this.context.sampleRate), ...this.#blocks]);
  }

  async #start(onEnd) {
    this.context = new AudioContext();
    await this.context.audioWorklet.addModule("/recording/tap.js");
    const stream = await navigator.mediaDevices.getUserMedia({ audio: RAW });
    [this.track] = stream.getAudioTracks();
    this.track.onended = onEnd;
    const latency = 1000 * (this.track.getSettings().latency ?? 0);
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    this.tap = new AudioWorkletNode(this.context, "tap", mono);
    this.context.createMediaStreamSource(stream).connect(this.tap);
    await new Promise((resolve, reject) => {
      setTimeout(() => reject(new Error("it gives no sound")), PATIENCE);
      this.tap.port.onmessage = ({ data }) => resolve(this.#add(data, performance.now() - latency));
    });
  }

  #add(samples, time) {
    this.#blocks.push(Int16Array.from(samples, (s) => 32767 * Math.min(Math.max(s, -1), 1)));
    this.#count += samples.length;
    this.level = Math.max(0.98 * this.level, ...samples);
    const [stretch, zero] = [Math.floor(time / STRETCH), time - 1000 * this.seconds];
    this.#lastZero = Math.min(zero, this.#zeros.get(stretch) ?? zero);
    this.#zeros.set(stretch, this.#lastZero);
  }

  #release() {
    if (this.tap) this.tap.port.onmessage = null;
    this.track?.stop();
    this.context?.close();
  }
}

function wavHeader(count, rate) {
  const tag = (text) => new DataView(new TextEncoder().encode(text).buffer).getUint32(0, true);
  const [pcmMono, sixteenBits] = [0x10001, 0x100002];
  return Uint32Array.of(
    ...[tag("RIFF"), 36 + 2 * count, tag("WAVE")],
    ...[tag("fmt "), 16, pcmMono, rate, 2 * rate, sixteenBits],
    ...[tag("data"), 2 * count],
  );
}
