// Talking to the server.

import { complain } from "./messages.js";

export const url = (route, query = {}) => `api/${route}?${new URLSearchParams(query)}`;
export const get = (route, query) => ask(url(route, query));
export const post = (route, body) => ask(url(route), { method: "POST", body });

const ask = async (address, options) => (await respond(address, options)).json().catch(silent);
const refusal = (message, status) => Object.assign(new Error(message), { status });

function silent() {
  throw new Error("The studio does not answer. Is `tracecap studio` still running?");
}

async function respond(address, options) {
  const response = await fetch(address, options).catch(silent);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const { status } = response;
  throw refusal(error ?? `The studio failed (${status}). Its terminal says why.`, status);
}

/** Gives `onReply` each line of JSON as it arrives, and resolves to the last. */
export async function stream(route, body, onReply, signal) {
  const response = await respond(url(route), { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, last] = ["", null];
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The studio broke off its answer. Its terminal may say why.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const reply of lines.map((line) => JSON.parse(line))) {
      if (reply.error) throw refusal(reply.error, reply.status);
      if (reply.done) return last;
      onReply((last = reply));
    }
  }
}

const introduce = () =>
  get("about").catch((error) =>
    new Promise((retry) => complain(error.message, retry)).then(introduce),
  );

export const about = await introduce();

/** Answers can overtake one another. Each call of the result starts a turn, and gives a
 *  function that says whether that turn is still the last. Its `signal` aborts once it is not. */
export function turns() {
  let last = null;
  return () => {
    last?.abort();
    const { signal } = (last = new AbortController());
    return Object.assign(() => !signal.aborted, { signal });
  };
}
